"""One process: who may start beside it, and how it stops."""

import signal
import threading

import pytest
from websockets.exceptions import ConnectionClosed

from tests.support.process import free_port
from tests.support.server import Console
from tests.support.streams import FINISHED, STARTED, asking_for, executing, reports
from tests.support.waiting import eventually

from .rig import readiness, socket_of, twin


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with Console(tmp_path_factory.mktemp("alone"), REDIS_URL="", CONSOLE_GRACE_SECONDS=120) as console:
        yield console


@pytest.fixture
def alone(started):
    if started.process.poll() is not None:
        started.start()
    return started


def approved_and_working(console, scripted):
    """A thread whose agent has run `a`, and runs `b` once the gate is set."""
    gate = threading.Event()
    agent = scripted(asking_for("a", "b"), [STARTED, reports("a"), gate, reports("b"), FINISHED], executing("c"))
    thread = console.admin.start(console.admin.register(agent.url))
    console.admin.ok(*thread.submission("approve", "approve"))
    eventually(lambda: thread.rows("tool-calls")[0]["status"] == "executed", "the first result")
    return thread, agent, gate


def test_a_second_process_without_redis_is_refused_with_the_reason(alone):
    refused = twin(alone).run("serve", "--port", str(free_port()), check=False, timeout=60)
    assert refused.returncode == 1
    assert "Another process" in refused.stderr
    assert "REDIS_URL" in refused.stderr
    assert readiness(alone) == (200, {"database": True, "layer": True, "runner": True})


def test_a_taken_port_is_refused_with_the_reason(alone, tmp_path):
    refused = Console(tmp_path, DATABASE_URL="").run("serve", "--port", str(alone.port), check=False, timeout=60)
    assert refused.returncode == 1
    assert "Is something else using it?" in refused.stderr


def test_after_a_crash_the_sent_resume_stalls_and_is_never_sent_again(alone, scripted):
    thread, agent, _ = approved_and_working(alone, scripted)
    alone.kill()
    alone.start()
    assert thread.status == "blocked"
    assert thread.chips == [("a", "executed"), ("b", "unconfirmed")]
    assert "delivery_unknown" in thread.findings
    assert len(agent.requests) == 2


def test_sigterm_lets_a_run_finish_and_leaves_new_work_queued(alone, scripted):
    thread, agent, gate = approved_and_working(alone, scripted)
    with socket_of(alone, alone.admin) as socket:
        alone.process.terminate()
        eventually(lambda: readiness(alone) == (503, {"database": True, "layer": True, "runner": False}))
        late = alone.admin.start(thread.now()["agent"])
        gate.set()
        with pytest.raises(ConnectionClosed) as closed:
            list(socket)
    assert closed.value.rcvd.code == 1012
    assert alone.process.wait(60) == 0
    assert len(agent.requests) == 2
    alone.start()
    assert thread.chips == [("a", "executed"), ("b", "executed")]
    assert late.status == "idle"
    assert len(agent.requests) == 3


def test_a_second_signal_cuts_the_run_and_keeps_what_it_reported(alone, scripted):
    thread, agent, _ = approved_and_working(alone, scripted)
    alone.process.send_signal(signal.SIGINT)
    eventually(lambda: readiness(alone)[0] == 503)
    alone.process.send_signal(signal.SIGINT)
    assert alone.process.wait(60) == 0
    assert alone.shell(f"print(Thread.objects.get(pk='{thread.id}').status)") == "blocked"
    alone.start()
    assert thread.chips == [("a", "executed"), ("b", "unconfirmed")]
    assert len(agent.requests) == 2
    assert "Traceback" not in alone.log.read_text()


def test_a_database_that_a_newer_release_migrated_is_refused(alone):
    recorder = "from django.db.migrations.recorder import MigrationRecorder as R; R.Migration.objects"
    alone.shell(f"{recorder}.create(app='approvals', name='9999_future')")
    refused = alone.run("prune", check=False)
    alone.shell(f"{recorder}.filter(name='9999_future').delete()")
    assert "A newer release has migrated this database (to 9999_future)" in refused.stderr


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"CONSOLE_LEASE_SECONDS": "60"}, "CONSOLE_LEASE_SECONDS must be a number, from 0.5 to 29"),
        ({"CONSOLE_MAX_RUN_BYTES": "10MB"}, "CONSOLE_MAX_RUN_BYTES must be a whole number"),
        ({"CONSOLE_URL": "console.example.com"}, "CONSOLE_URL must start with https://"),
        ({"DATABASE_URL": "mysql://me:hunter2@127.0.0.1/x"}, "DATABASE_URL must start with postgresql://"),
        ({"DATABASE_URL": "postgresql://me:hunter2@127.0.0.1:{closed}/x"}, "Could not connect to the database"),
    ],
)
def test_a_setting_that_cannot_work_is_named(tmp_path, settings, reason):
    settings = {"DATABASE_URL": ""} | {name: value.format(closed=free_port()) for name, value in settings.items()}
    refused = Console(tmp_path, **settings).run("serve", "--port", str(free_port()), check=False, timeout=60)
    assert refused.returncode == 1
    assert reason in refused.stderr
    assert "hunter2" not in refused.stderr
    assert "Traceback" not in refused.stderr
