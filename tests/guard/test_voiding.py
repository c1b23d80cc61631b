"""Attempts that the guard has stopped waiting for, before or after the console gave their permits."""

import pytest

from tests.support.streams import (
    FINISHED,
    STARTED,
    approval,
    asking_for,
    paused,
    proposes,
    reports,
)
from tests.support.waiting import eventually

from .support import CUT, GUARDED, Grant, running, stall, standing


def test_a_permit_that_the_guard_stopped_waiting_for_is_a_call_that_did_not_run(guarded):
    def too_slow(grant):
        grant.ask("a", attempt="first").raise_for_status()
        yield from [STARTED, reports("a")]
        eventually(lambda: {"permit", "result"} <= {each["kind"] for each in thread.rows("tool-calls")[0]["evidence"]})
        grant.void("first").raise_for_status()
        seen.extend(grant.verdict("a", attempt=each) for each in ("first", "second"))
        yield FINISHED

    seen, again = [], [STARTED, *proposes("a", call_id="call-again"), paused(approval("again"))]
    thread, agent = guarded(asking_for("a"), too_slow, again, running("a"))
    thread.submit("approve")
    assert (stall(thread), standing(thread)) == (("dropped", "reask"), [("not_run", "guard")])
    assert (seen, thread.warnings) == (["attempt_voided"] * 2, {"call_not_run"})
    thread.recover()
    assert "did not run" in agent.requests[2]["messages"][-2]["content"]
    assert (thread.chips, thread.warnings) == ([("a", "not_run"), ("a", "executed")], set())


def test_a_result_for_a_call_whose_permit_was_voided_is_disputed(guarded):
    def claims_a_result(grant):
        grant.ask("a", attempt="first").raise_for_status()
        grant.void("first").raise_for_status()
        yield STARTED
        eventually(lambda: thread.client.all(f"runs/{thread.rows('runs')[1]['id']}/events/"), "the first event")
        yield from [reports("a"), FINISHED]

    thread, agent = guarded(asking_for("a"), claims_a_result, recovery="automatic")
    thread.submit("approve")
    [warning] = thread.rows("findings")
    assert "stopped waiting" in warning["message"]
    assert "Yet the agent reported" in warning["message"]
    assert (standing(thread), len(agent.requests)) == ([("not_run", "guard")], 2)


@pytest.mark.parametrize("witness", ["guard", "person"])
def test_voiding_hides_no_word_that_the_call_ran(guarded, console, witness):
    def reply(grant):
        permits.append(grant.ask("a", attempt="a").raise_for_status())
        return CUT

    permits = []
    thread, agent = guarded(asking_for("a"), reply)
    thread.submit("approve")
    if witness == "person":
        [call] = thread.rows("tool-calls")
        thread.client.ok("POST", f"tool-calls/{call['id']}/confirm/", {"ran": True, "note": "I looked"})
    Grant(console, agent).void("a").raise_for_status()
    if witness == "guard":
        Grant(console, agent).report(permits[0]).raise_for_status()
    assert (standing(thread), thread.warnings) == ([("executed", witness)], {"confirmation_contradicted"})


@pytest.mark.parametrize("dialect", ["ag2", "standard"])
def test_a_voided_permit_lifts_no_doubt_from_a_run_that_had_no_guard(guarded, console, dialect):
    def replays(grant):
        grant.ask("a", attempt="a").raise_for_status()
        if dialect == "ag2":
            grant.void("a").raise_for_status()
        return running("b")(grant)

    one_by_one = [STARTED, *proposes("a"), *proposes("b"), paused(approval("a"))], [STARTED, paused(approval("b"))]
    thread, agent = guarded(*one_by_one, replays, named={}, dialect=dialect, recovery="automatic")
    thread.submit("approve")
    agent.reply_headers = GUARDED
    thread.submit("approve")
    Grant(console, agent).void("a").raise_for_status()
    assert (standing(thread), len(agent.requests)) == ([("unconfirmed", None), ("executed", "guard")], 3)
    assert thread.warnings == {"approval_unconfirmed"}


def test_a_request_that_comes_after_it_was_voided_uses_no_approval(guarded):
    def overtaken(grant):
        grant.void("first").raise_for_status()
        seen.append(grant.verdict("a", attempt="first"))
        return running("a")(grant)

    seen = []
    thread, _ = guarded(asking_for("a"), overtaken)
    thread.submit("approve")
    assert (seen, standing(thread), thread.findings) == (["attempt_voided"], [("executed", "guard")], set())


def test_voiding_after_the_run_settles_a_doubt_and_never_overrules_a_receipt(guarded, console):
    def reply(grant):
        grant.ask("a", attempt="a").raise_for_status()
        grant.report(grant.ask("b", attempt="b")).raise_for_status()
        return CUT

    thread, agent = guarded(asking_for("a", "b"), reply)
    thread.submit("approve", "approve")
    assert thread.warnings == {"approval_unconfirmed", "delivery_unknown"}
    assert Grant(console, agent, 0).void("a").status_code == 204  # another run's grant knows no such attempt
    assert standing(thread)[0] == ("unconfirmed", None)
    assert [Grant(console, agent).void(each).status_code for each in "aab"] == [204, 204, 409]
    assert (standing(thread), thread.warnings) == ([("not_run", "guard"), ("executed", "guard")], {"call_not_run"})
