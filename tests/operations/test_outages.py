"""A process keeps its runs through a locked database, a full disk, a pause and a clock that steps."""

import contextlib
import resource
import threading
import time
from pathlib import Path

import httpx
import pytest

from tests.rules.support import SMALL, refunder
from tests.support.client import codes
from tests.support.process import free_port
from tests.support.server import PASSWORD, Console
from tests.support.streams import FINISHED, STARTED, asking_for, reports
from tests.support.waiting import eventually

from .rig import errors_of, locked_database, on_postgresql, paused, readiness

LEASE = 1
FAKETIME = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
NO_ROOM = (4096, resource.RLIM_INFINITY)


@pytest.fixture(scope="module")
def shared_console(tmp_path_factory):
    # Under a limit on a file's size, Python would leave half a bytecode file for every later process to trip over.
    with Console(tmp_path_factory.mktemp("outages"), CONSOLE_LEASE_SECONDS=LEASE, PYTHONDONTWRITEBYTECODE=1) as console:
        yield console


@pytest.fixture
def on_sqlite(console):
    if console.env.get("DATABASE_URL"):
        pytest.skip("the disk is the database server's")
    yield console
    eventually(lambda: readiness(console)[0] == 200, "it to be ready again")


@contextlib.contextmanager
def full_disk(console):
    before = resource.prlimit(console.process.pid, resource.RLIMIT_FSIZE, NO_ROOM)
    try:
        yield
    finally:
        resource.prlimit(console.process.pid, resource.RLIMIT_FSIZE, before)


def survives(console, scripted, outage, seconds=3 * LEASE):
    """One result arrives during the outage, and the other after it."""
    during, after = threading.Event(), threading.Event()
    agent = scripted(asking_for("a", "b"), [STARTED, during, reports("a"), after, reports("b"), FINISHED])
    thread = console.admin.start(console.admin.register(agent.url))
    console.admin.ok(*thread.submission("approve", "approve"))
    eventually(lambda: len(agent.requests) == 2)
    with outage(console):
        during.set()
        time.sleep(seconds)
    time.sleep(LEASE)
    after.set()
    return (errors_of(thread), thread.chips, len(agent.requests)) == ([], [("a", "executed"), ("b", "executed")], 2)


def test_a_locked_database_cuts_nothing(console, scripted):
    assert survives(console, scripted, locked_database)


def test_a_full_disk_cuts_nothing(on_sqlite, scripted):
    assert survives(on_sqlite, scripted, full_disk)


def test_a_pause_is_not_taken_for_the_agents_silence(tmp_path, scripted):
    with Console(tmp_path, CONSOLE_LEASE_SECONDS=LEASE, CONSOLE_SILENCE_SECONDS=5) as console:
        assert survives(console, scripted, paused, seconds=6)


@pytest.mark.skipif(not FAKETIME, reason="libfaketime is not installed")
def test_a_clock_that_steps_cuts_nothing(tmp_path, scripted):
    (offset := tmp_path / "offset").write_text("+0")

    def stepping(to):
        offset.with_suffix(".new").write_text(to)
        offset.with_suffix(".new").replace(offset)
        return contextlib.nullcontext()

    faked = {"FAKETIME_TIMESTAMP_FILE": offset, "FAKETIME_CACHE_DURATION": 1, "FAKETIME_DONT_FAKE_MONOTONIC": 1}
    with Console(tmp_path, CONSOLE_LEASE_SECONDS=LEASE, LD_PRELOAD=FAKETIME, **faked) as console:
        assert survives(console, scripted, lambda _: stepping("+1h"), seconds=2)
        assert survives(console, scripted, lambda _: stepping("-1h"), seconds=2)
        first, second = (run["created_at"] for run in console.admin.all("runs/")[:2])
        assert first < second


@on_postgresql
def test_a_transaction_that_the_server_ended_for_being_idle_is_an_outage(console):
    code = """
import time
from django.db import Error, transaction
from approvals.common.outages import is_outage
try:
    with transaction.atomic():
        connection.cursor().execute("SET LOCAL idle_in_transaction_session_timeout = 50")
        time.sleep(0.5)
except Error as error:
    print(is_outage(error))
"""
    assert console.shell(code) == "True"


def test_time_in_the_queue_is_not_held_against_an_agent_that_is_briefly_down(console, root, scripted):
    port = free_port()
    thread = root.start(root.register(f"http://127.0.0.1:{port}/"))
    console.shell(f"Run.objects.filter(thread='{thread.id}').update(created_at='2020-01-01T00:00Z')")
    tried = thread.rows("runs")[0]["attempts"]
    eventually(lambda: thread.rows("runs")[0]["attempts"] > tried + 1)
    scripted([STARTED, FINISHED], port=port)
    assert errors_of(thread) == []


def test_a_pause_that_arrives_on_a_full_disk_is_decided_and_resumed_once(on_sqlite, root, scripted):
    gate = threading.Event()
    agent = scripted(lambda request: [gate, *refunder(request)], always=refunder)
    thread = root.start(root.register(agent.url, rules=[SMALL]), "20")
    eventually(lambda: agent.requests)
    with full_disk(on_sqlite):
        gate.set()
        time.sleep(2 * LEASE)
    assert [status for _, status in thread.chips] == ["executed"]
    assert (len(agent.requests), thread.warnings) == (2, set())


def test_on_a_full_disk_every_way_in_says_so_and_nothing_is_started(on_sqlite, root, scripted):
    console, slug = on_sqlite, root.register(scripted().url)
    console.set_password("root")
    with httpx.Client(base_url=console.url, trust_env=False) as http, full_disk(console):
        for content in ("go", "go" * 2_000_000):
            body = {"threadId": "t", "runId": "r", "messages": [{"role": "user", "content": content}]}
            reply = http.post(f"/agui/{slug}/", json=body, headers=root.headers)
            assert (reply.status_code, codes(reply), reply.headers["Retry-After"]) == (
                503,
                ["database_unavailable"],
                "5",
            )
        assert root.refusal("POST", "threads/", {"agent": slug, "message": "go"}) == (503, "database_unavailable")
        form = {
            "username": "root",
            "password": PASSWORD,
            "csrfmiddlewaretoken": http.get("/login/").cookies["csrftoken"],
        }
        page = http.post("/login/", data=form)
        assert (page.status_code, "cannot save anything" in page.text) == (503, True)
    assert root.all(f"threads/?agent={slug}") == []


def test_an_idle_console_notices_a_full_disk(on_sqlite):
    with full_disk(on_sqlite):
        eventually(lambda: readiness(on_sqlite) == (503, {"database": False, "layer": True, "runner": True}))


@pytest.mark.parametrize("command", ["token new --role admin", "backup copy"])
def test_a_command_on_a_full_disk_ends_with_one_line(on_sqlite, tmp_path, command):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, NO_ROOM)

    done = on_sqlite.run(*command.split(), check=False, preexec_fn=fill, cwd=tmp_path)
    assert done.stderr == "The command could not finish: the disk is full, or cannot be written to.\n"
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])
