"""What becomes of grants and permits when the console is killed, or restored from a backup."""

import threading

import pytest

from tests.guard.support import GUARDED, Grant
from tests.support.server import Console
from tests.support.streams import STARTED, asking_for, says
from tests.support.waiting import eventually


@pytest.fixture
def console(tmp_path):
    with Console(tmp_path, CONSOLE_LEASE_SECONDS=3) as console:
        yield console


@pytest.fixture
def in_mid_run(console, root, scripted):
    """A thread whose `a` has run, whose `b` has the permit that is returned, and whose `c` has not begun."""
    agent = scripted(asking_for(*"abc"), [STARTED, *says("On it."), threading.Event()], reply_headers=GUARDED)
    thread = root.start(root.register(agent.url))
    root.ok(*thread.submission(*["approve"] * 3))
    eventually(lambda: "On it." in str(root.all(f"threads/{thread.id}/messages/")))
    grant = Grant(console, agent)
    grant.run("a")
    return thread, grant, grant.ask("b")


def test_after_a_crash_the_permits_still_say_what_ran(console, in_mid_run):
    thread, grant, permit = in_mid_run
    console.kill()
    console.start()
    assert thread.chips == [("a", "executed"), ("b", "unconfirmed"), ("c", "not_run")]
    assert (grant.verdict("c"), grant.report(permit).status_code) == ("grant_ended", 200)
    assert (thread.chips[1], thread.batch["recovery"]["action"]) == (("b", "executed"), "reask")


def test_a_restore_ends_every_grant_and_trusts_no_missing_permit(console, in_mid_run, tmp_path):
    thread, grant, _ = in_mid_run
    console.run("backup", str(tmp_path / "backup"))
    grant.run("c")
    console.kill()
    console.run("restore", str(tmp_path / "backup"), "--replace")
    console.start()
    assert grant.verdict("c") == "grant_ended"
    assert thread.chips == [("a", "executed"), ("b", "unconfirmed"), ("c", "unconfirmed")]
    assert thread.batch["recovery"] is None
