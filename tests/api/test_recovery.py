"""The edges of recovery, which no real release reaches on demand. The agent speaks like Agent Framework."""

import pytest

from tests.support.agent import Plain
from tests.support.streams import (
    ACCEPTED,
    FINISHED,
    STARTED,
    answering,
    calling,
    executing,
    gate,
    gating,
    paused,
    question,
    reports,
    run_error,
    snapshot,
)

REJECTED = "Error: Tool call invocation was rejected by user."


def stuck(play, *replies, again=None):
    """A mixed batch that ran nothing."""
    thread, agent = play(gating("a", "b"), [STARTED, paused(again or gate("b"))], *replies)
    assert thread.submit("approve", "reject")["status"] == "blocked"
    return thread, agent


def test_a_refused_call_that_is_asked_again_under_another_interrupt_id_still_stalls(play):
    thread, _ = stuck(play, again=gate("b", id="new", message="Really?"))
    assert thread.batch["recovery"]["action"] == "reask"


def test_a_reask_works_when_the_model_reuses_its_call_ids(play):
    thread, _ = stuck(play, executing(), gating("a"), executing("a"))
    assert not thread.recover()["needs_attention"]
    assert thread.chips == [("a", "not_run"), ("b", "rejected"), ("a", "executed")]


def test_an_approval_carries_over_once(play):
    twice = [STARTED, paused(gate("a", "x"), gate("a", "y"))]
    thread, _ = stuck(play, executing(), twice)
    thread.recover()
    assert [bool(item["decision"]) for item in thread.batch["items"]] == [True, False]


def test_an_approval_does_not_carry_over_once_its_call_has_run(play):
    thread, agent = stuck(play, executing(), [STARTED, reports("a"), paused(gate("a", "x"))])
    assert thread.recover()["status"] == "waiting"
    assert (thread.batch["items"][0]["decision"], len(agent.requests)) == (None, 4)


def test_a_reask_that_the_model_ignores_leaves_a_warning(play):
    thread, _ = stuck(play, executing(), executing())
    assert thread.recover()["needs_attention"]
    assert thread.chips == [("a", "not_run"), ("b", "rejected")]


def test_closing_after_a_cut_never_claims_that_the_call_did_not_run(play):
    refusal = [STARTED, snapshot(calling("a"), answering("a", REJECTED)), FINISHED]
    thread, _ = play(gating("a"), [STARTED], refusal, refusal)
    thread.submit("approve")
    thread.close()
    assert thread.say("well?")["needs_attention"]
    assert thread.chips == [("a", "unconfirmed")]


def test_a_reask_proves_nothing_about_a_call_that_was_closed_in_doubt_before(play):
    mixed = [gating("b", "c"), [STARTED, paused(gate("c"))], executing(), executing()]
    thread, _ = play(gating("a"), [STARTED], executing(), *mixed)
    thread.submit("approve")
    thread.close()
    thread.say("and these")
    thread.submit("approve", "reject")
    thread.recover()
    assert thread.chips == [("a", "unconfirmed"), ("b", "not_run"), ("c", "rejected")]


def test_a_close_that_cannot_be_delivered_stalls_once_more(play):
    thread, agent = stuck(play, Plain(401))
    assert thread.close()["status"] == "blocked"
    assert (thread.close()["status"], len(agent.requests)) == ("idle", 3)


def test_a_batch_whose_approval_and_question_share_an_id_can_be_closed(play):
    thread, _ = play([STARTED, paused(gate("a"), question(id="ask-a"))], Plain(504), executing())
    thread.submit("cancel", "cancel")
    assert thread.close()["status"] == "idle"


@pytest.mark.parametrize(("recovery", "clicks"), [("manual", 1), ("automatic", 0)])
def test_a_spent_answer_is_not_taken_for_a_call_that_did_not_run(play, recovery, clicks):
    spent = [STARTED, run_error(code="APPROVAL_RESUME_NOT_FOUND")]
    thread, _ = play(gating("a", "b", schema=ACCEPTED), executing("a"), spent, recovery=recovery)
    thread.submit("approve", "approve")
    for _ in range(clicks):
        thread.recover()
    assert (thread.batch["stall"], thread.batch["recovery"]) == ("spent", None)
    assert thread.chips == [("a", "executed"), ("b", "unconfirmed")]
