"""The demo, run from a built wheel, away from the checkout."""

import contextlib
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx
import pytest

from tests.support.client import Client, Conversation
from tests.support.process import free_port
from tests.support.server import clean_environment
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo's admin, signed in by the printed link."""
    folder, port = tmp_path_factory.mktemp("wheel"), free_port()
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "site")
    real_data = folder / "real-data"
    env = clean_environment() | {"PYTHONPATH": str(folder / "site"), "CONSOLE_DATA_DIR": str(real_data)}
    program = f"import console.cli as cli; assert cli.__file__.startswith({os.fspath(folder)!r}); cli.main()"
    with (output := folder / "output").open("w") as log:
        command = [sys.executable, "-c", program, "demo", "--port", str(port)]
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
    try:
        eventually(lambda: "Ctrl-C" in output.read_text() or process.poll() is not None, "the demo", 120)
        link = re.search(r"http://\S+", output.read_text())
        assert link, output.read_text()
        admin = Client(f"http://127.0.0.1:{port}", "demo-admin", "")
        del admin.http.headers["Authorization"]
        admin.inbox = admin.http.get(link[0], follow_redirects=True)
        admin.http.headers["X-CSRFToken"] = admin.http.cookies["csrftoken"]
        with contextlib.closing(admin.http):
            yield admin
    finally:
        process.terminate()
        process.wait(60)
    assert not real_data.exists()


def thread_about(demo, words):
    return Conversation(demo, next(row["id"] for row in demo.all("threads/") if words in row["title"]))


def sandbox(demo):
    return demo.http.get(demo.inbox.url.join("/demo/sandbox/")).text


def test_the_link_signs_in_to_an_inbox_with_work_waiting(demo):
    assert (demo.inbox.status_code, "Ship checkout" in demo.inbox.text) == (200, True)
    assets = re.findall(r'"(/static/[^"]+)"', demo.inbox.text)
    assert {demo.http.get(demo.inbox.url.join(asset)).status_code for asset in assets} == {200}


def test_approved_calls_change_the_sandbox_and_rejected_ones_do_not(demo):
    thread = thread_about(demo, "1042")
    thread.submit("approve", "reject", "approve")
    assert thread.chips == [(1042, "executed"), (1043, "rejected"), (1051, "executed")]
    assert re.findall(r"Refunded [\d.]+ on order (\d+)", sandbox(demo)) == ["1051", "1042"]


def test_the_faulty_agent_says_that_it_is_and_gets_caught(demo):
    thread = thread_about(demo, "expired backups")
    assert "deliberate fault" in demo.get(f"agents/{thread.now()['agent']}/")["name"]
    thread.submit("approve", "approve")
    assert thread.chips == [("orders-jan", "executed"), ("orders-feb", "unconfirmed")]
    assert "Deleted the backup orders-feb" not in sandbox(demo)


def test_the_sample_agents_answer_only_the_console_and_only_in_the_demo(demo, console):
    assert httpx.post(demo.inbox.url.join("/demo/agents/support/"), json={}, trust_env=False).status_code == 401
    assert httpx.get(f"{console.url}/demo/sandbox/", trust_env=False).status_code == 404


def test_the_sample_history_fills_insights_and_says_what_it_is(demo):
    figures = demo.get("insights/?agent=support")
    assert sum(day["rules"] > 0 for day in figures["days"]) > 5
    assert [tool["tool"] for tool in figures["tools"] if tool["always_approved"]] == ["send_email"]
    assert "sample data" in demo.http.get(demo.inbox.url.join("/insights/")).text


def test_the_guard_stops_the_second_refund(demo):
    thread = thread_about(demo, "1060")
    thread.submit("approve")
    assert [(call["status"], call["confirmed_by"]) for call in thread.rows("tool-calls")] == [("executed", "guard")]
    assert (thread.warnings, sandbox(demo).count("on order 1060")) == ({"blocked_by_guard"}, 1)


def test_the_waiting_job_deletes_only_what_is_approved(demo):
    thread = thread_about(demo, "clean-up")
    thread.submit("approve", "reject")
    assert thread.chips == [("orders-mar", "executed"), ("orders-apr", "rejected")]
    assert re.findall(r"Deleted the backup (orders-[ma]\w+)", sandbox(demo)) == ["orders-mar"]
