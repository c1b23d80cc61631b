"""The agent restarts between the pause and the resume. Restarts are slow, so each test pauses several threads."""

import pytest

from tests.support.client import target

from .releases import AG2, CREWAI, MASTRA, PYDANTIC, TANSTACK
from .trial import respond


def resumed(threads):
    """Restart the threads' host, then hand over each with a ledger of its own."""
    threads[0].host.restart()
    for thread in threads:
        thread.ran = thread.host.watch()
        yield thread


@pytest.mark.parametrize(
    ("name", "paths"),
    [
        ("maf-1.8.1", ["", "workflow"]),
        ("maf-1.0.1", [""]),
        ("langgraph-0.0.47", ["", "per-call"]),
        ("strands-1.0.2", [""]),
        ("adk-0.11.0", ["", "outcome"]),
        ("agno-3.1.10", [""]),
    ],
)
def test_a_forgotten_pause_is_said_plainly_and_can_be_asked_for_again(trial, name, paths):
    for thread in resumed([trial(f"{name}/{path}", "a b ?k") for path in paths]):
        thread.submit("approve", "reject")
        assert thread.stall == ("forgotten", "reask")
        assert [item["decision"]["action"] for item in thread.batch["items"]] == ["approve", "reject"]
        assert sorted(thread.chips)[:2] == [("a", "not_run"), ("b", "rejected")]
        assert len(thread.chips) == 3
        assert any("forgotten this pause" in finding["message"] for finding in thread.rows("findings"))

        thread.recover()
        assert "deploy a b ?k" in thread.host.prompt() or name.startswith("agno")  # which reads only its own database
        assert (thread.status, thread.ran()) == ("waiting", [])
        thread.see_through("approve")
        assert (thread.ran(), thread.needs_attention) == (["a"], False)


def test_a_forgotten_call_that_was_rejected_is_not_invited_back(trial):
    [thread] = resumed([trial("maf-1.4.0/", "a")])
    thread.submit("reject")
    assert thread.recover()["status"] == "idle"
    assert "Carry on without it" in thread.host.prompt()


@pytest.mark.parametrize("route", [PYDANTIC, TANSTACK])
def test_a_stateless_agent_does_not_notice_a_restart(trial, route):
    [thread] = resumed([trial(route, "a b")])
    assert thread.see_through("approve", "reject") == 0
    assert thread.ran() == ["a"]


def test_a_crewai_flow_keeps_its_pause_on_disk(trial):
    [thread] = resumed([trial(CREWAI, "a b")])
    assert thread.see_through("approve", "approve") == 0
    assert thread.ran() == ["a", "b"]


@pytest.mark.parametrize("route", [MASTRA, AG2])
def test_a_call_that_ran_unreported_before_a_restart_is_not_asked_for_again(trial, route):
    lone, second = trial(route, "lone"), trial(route, "a b")
    second.submit("approve")
    [ran], [held] = second.ran(), [target(item) for item in second.batch["items"]]
    threads = resumed([lone, second])

    for name, chips in [("lone", {"lone": "not_run"}), (held, {ran: "unconfirmed", held: "not_run"})]:
        thread = next(threads)
        thread.submit("approve")
        assert (thread.stall, dict(thread.chips), thread.ran()) == (("forgotten", "reask"), chips, [])
        thread.recover()
        assert [target(item) for item in thread.batch["items"]] == [name]
        assert thread.submit("approve")["status"] == "idle"
        assert (thread.ran(), thread.chips[-1]) == ([name], (name, "executed"))
    assert second.needs_attention


def test_a_release_that_forgets_in_silence_leaves_the_call_unconfirmed(trial):
    [thread] = resumed([trial("maf-1.0.0rc5/", "a")])
    thread.submit("approve")
    assert (thread.chips, thread.ran(), thread.needs_attention) == ([("a", "unconfirmed")], [], True)


def test_a_workflow_resumes_after_a_restart_if_it_keeps_checkpoints(trial):
    routes = ["checkpointed", "checkpointed-question", "question"]
    threads = resumed([trial(f"maf-1.8.1/{route}", "a b") for route in routes])

    gated = next(threads)
    assert gated.see_through("approve", "reject") == 0
    assert gated.ran() == ["a"]
    gated.assert_carries_on()

    kept = next(threads)
    kept.submit(respond(True))
    assert (kept.status, kept.ran()) == ("idle", ["a"])

    lost = next(threads)
    lost.submit(respond(True))
    assert (lost.stall, lost.ran()) == (("forgotten", "reask"), [])
