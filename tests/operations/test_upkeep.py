"""Metrics, logs, pruning, and backup and restore."""

import threading

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.agent import Plain
from tests.support.server import Console
from tests.support.streams import FINISHED, STARTED, asking_for, executing, obedient, reports, run_error
from tests.support.waiting import eventually

from .rig import through

SECRET = "hunter2"


@pytest.fixture(scope="module")
def shared_console(tmp_path_factory):
    settings = {"CONSOLE_METRICS_TOKEN": "scrape", "CONSOLE_LOG_LEVEL": "debug", "CONSOLE_SECRET_KEY": "kept apart"}
    with Console(tmp_path_factory.mktemp("upkeep"), **settings) as console:
        yield console


def scrape(console, token):
    return httpx.get(f"{console.url}/metrics", headers={"Authorization": f"Bearer {token}"}, trust_env=False)


def test_metrics_need_their_token_or_an_admin(console, root, ann):
    statuses = [scrape(console, token).status_code for token in ("scrape", root.token, ann.token, "wrong")]
    assert statuses == [200, 200, 403, 401]
    assert httpx.get(f"{console.url}/metrics", trust_env=False).status_code == 401


def test_metrics_count_what_waits_what_went_wrong_and_what_was_delivered(console, root, scripted):
    agent = root.register(scripted(asking_for("a", "b", "c"), asking_for("d"), Plain(502)).url)
    root.start(agent).vote(0, "approve")
    root.start(agent).submit("approve")
    families = text_string_to_metric_families(scrape(console, "scrape").text)
    samples = [sample for family in families for sample in family.samples if sample.labels in ({}, {"agent": agent})]
    value = {sample.name.removeprefix("approval_console_"): sample.value for sample in samples}
    assert (value["waiting_items"], value["open_warnings"]) == (2, 2)
    assert (value["waiting_threads"], value["blocked_threads"], value["running_threads"]) == (1, 1, 0)
    assert value["oldest_wait_seconds"] > 0
    assert value["delivery_seconds_count"] >= 1


def test_a_busy_day_logs_no_secret_and_no_argument(console, root, scripted):
    agent = scripted(asking_for(SECRET), [STARTED, reports(SECRET), run_error(SECRET)], Plain(401, SECRET.encode()))
    thread = root.start(root.register(f"{agent.url}?key={SECRET}", headers={"X-Key": SECRET}), SECRET)
    thread.submit({"action": "approve", "reason": SECRET})
    thread.say(SECRET)
    eventually(lambda: f"of thread {thread.id} ended: undelivered" in console.log.read_text())
    assert SECRET not in console.log.read_text()
    assert root.token not in console.log.read_text()


FAULTS = r"""
import asyncio, logging, os, traceback
secret, log = os.environ["SECRET"], logging.getLogger("daphne.server")
try:
    try:
        User.objects.bulk_create([User(username=secret), User(username=secret)])
    except Exception as error:
        raise ValueError(secret) from error
except ValueError as error:
    log.error("Exception inside application: %s", error, exc_info=error)
    log.error(traceback.format_exc())
async def main():
    asyncio.get_running_loop().call_soon(int, secret)
    await asyncio.sleep(0)
asyncio.run(main())
log.error("Path: %s", "/x\nFORGED \x1b[2J\u2028\ud800")
"""


def test_a_traceback_names_types_and_lines_and_nobody_can_forge_a_line(console, monkeypatch):
    monkeypatch.setitem(console.env, "SECRET", SECRET)
    logged = console.run("shell", "--verbosity", "0", "--command", FAULTS).stderr
    assert SECRET not in logged
    assert logged.count("Traceback") == 3
    assert "IntegrityError" in logged
    assert "in bulk_create" in logged
    assert logged.endswith("Path: /x\\nFORGED \\x1b[2J\\u2028\\ud800\n")


def test_pruning_keeps_decisions_the_audit_trail_and_what_a_stalled_batch_needs(console, root, play, scripted):
    done, stalled = root.start(root.register(scripted(always=obedient).url), "a"), play(asking_for("b"), Plain(429))
    done.submit("approve")
    stalled, agent = stalled
    stalled.submit("approve")
    kept = {resource: done.rows(resource) for resource in ("tool-calls", "batches", "audit")}

    console.run("prune")
    assert "Would delete events: " in console.run("prune", "--days", "0", "--dry-run").stdout
    assert root.all(f"threads/{done.id}/events/")
    console.run("prune", "--days", "0")

    assert root.all(f"threads/{done.id}/events/") == []
    assert [root.get(f"runs/{run['id']}/")["request"] for run in done.rows("runs")] == [None, None]
    assert {resource: done.rows(resource) for resource in kept} == kept
    assert root.all(f"threads/{stalled.id}/events/")
    agent.replies.append(executing("b"))
    stalled.recover()
    assert stalled.chips == [("b", "executed")]
    done.say("c")
    assert done.chips == [("a", "executed"), ("c", "waiting")]


def test_a_restore_stalls_everything_unsettled_and_sends_nothing(console, root, play, scripted, tmp_path):
    settled, _ = play(asking_for("a"), executing("a"), headers={"X-Key": SECRET})
    settled.submit("approve")
    undecided, _ = play(asking_for("a", "b"))
    undecided.vote(0, "approve")
    refused, _ = play(asking_for("a", "b"), Plain(429))
    refused.submit("approve", "reject")
    working, _ = play(asking_for("a", "b"), [STARTED, reports("a"), threading.Event(), FINISHED])
    root.ok(*working.submission("approve", "approve"))
    eventually(lambda: working.rows("tool-calls")[0]["status"] == "executed")
    queued, away = play(asking_for("a"))
    queued.rested()
    away.stop()
    root.ok(*queued.submission("approve"))
    unsent = root.start(queued.now()["agent"])

    file = str(tmp_path / "backup")
    console.run("backup", file)
    assert (tmp_path / "backup").stat().st_mode & 0o077 == 0
    assert "exists already" in console.run("backup", file, check=False).stderr
    assert "Stop every process" in console.run("restore", file, "--replace", check=False).stderr
    console.kill()
    back = scripted(port=away.server_port)
    late = console.client("late")
    assert "--replace" in console.run("restore", file, check=False).stderr
    (tmp_path / "torn").write_bytes((tmp_path / "backup").read_bytes()[:-20_000])
    assert console.run("restore", str(tmp_path / "torn"), "--replace", check=False).returncode == 1
    assert console.shell("print(User.objects.filter(username='late').count())") == "1"
    console.run("restore", file, "--replace")
    console.start()

    assert late.request("GET", "threads/").status_code == 401
    assert (settled.status, settled.chips, settled.findings) == ("idle", [("a", "executed")], set())
    assert undecided.chips == [("a", "unconfirmed"), ("b", "unconfirmed")]
    assert refused.chips == [("a", "unconfirmed"), ("b", "rejected")]
    assert working.chips == [("a", "executed"), ("b", "unconfirmed")]
    assert queued.chips == [("a", "unconfirmed")]
    assert (unsent.status, unsent.findings) == ("idle", {"run_failed"})
    assert console.shell(f"print(Thread.objects.get(pk='{undecided.id}').has_stalled)") == "True"
    for thread in (undecided, refused, working, queued):
        chips = thread.chips
        assert (thread.status, thread.batch["recovery"]) == ("blocked", None)
        assert "delivery_unknown" in thread.findings
        assert (thread.close()["status"], thread.chips) == ("idle", chips)
    assert back.requests == []


def test_a_backup_restores_on_a_new_host(console, root, play, tmp_path):
    thread, agent = play(asking_for("a"), [STARTED, FINISHED], headers={"X-Key": SECRET})
    thread.rested()
    console.run("backup", str(tmp_path / "backup"))
    host = Console(tmp_path, CONSOLE_SECRET_KEY=console.env["CONSOLE_SECRET_KEY"])
    host.run("restore", str(tmp_path / "backup"))
    with host:
        restored = thread.seen_by(through(host, root))
        assert restored.status == "blocked"
        restored.close()
        restored.say("go on")
    assert agent.headers[-1]["x-key"] == SECRET
    assert "resume" not in agent.requests[-1]


def test_data_that_other_tools_loaded_is_stalled_too(console, play):
    thread, _ = play(asking_for("a"))
    thread.rested()
    console.kill()
    console.run("restore", "--already-loaded")
    console.start()
    assert (thread.status, thread.findings) == ("blocked", {"delivery_unknown"})
