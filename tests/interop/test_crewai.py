"""A CrewAI flow takes one word for all of its calls, and would take a cancel for a yes."""

import pytest

from tests.support.waiting import eventually

from .releases import CREWAI
from .trial import respond

OWN_WORDS = f"{CREWAI}own-words"


@pytest.mark.parametrize("path", ["", "outcome", "outcome-only", "recipe/"])
def test_turn_after_turn_the_calls_run_together_or_not_at_all(trial, path):
    thread = trial(CREWAI + path, "a b")
    thread.see_through("approve", "approve")
    thread.say("deploy c d")
    thread.see_through("reject", "cancel")
    thread.say("deploy e")
    thread.see_through("cancel")
    assert [status for _, status in thread.chips] == ["executed", "executed", "rejected", "cancelled", "cancelled"]
    assert (thread.ran(), thread.needs_attention) == (["a", "b"], False)
    assert thread.client.get(f"agents/{thread.agent}/")["last_dialect"] == "crewai"
    thread.assert_carries_on()


def test_a_mixed_batch_is_refused_and_nothing_is_sent(trial):
    thread = trial(CREWAI, "a b")
    reply = thread.client.request(*thread.submission("approve", "reject"))
    assert (reply.status_code, "Approve all, or reject all" in reply.text) == (409, True)
    assert (thread.status, len(thread.requests), thread.ran()) == ("waiting", 1, [])


def test_outcomes_in_the_authors_own_words_are_a_question(trial):
    thread = trial(OWN_WORDS, "a")
    assert [item["kind"] for item in thread.batch["items"]] == ["question"]
    thread.submit(respond("ship"))
    assert (thread.chips, thread.ran()) == ([("a", "executed")], ["a"])


def test_where_no_word_is_known_to_refuse_an_expiry_sends_nothing_and_says_so(trial):
    thread = trial(OWN_WORDS, "a", deadline_seconds=1)
    eventually(lambda: thread.now()["status"] == "blocked", "the batch to expire")
    assert any("may be a yes" in finding["message"] for finding in thread.rows("findings"))
    assert thread.close()["status"] == "idle"
    assert (len(thread.requests), thread.ran()) == (1, [])


def test_answer_templates_say_which_word_refuses(trial):
    thread = trial(OWN_WORDS, "a b", answer_templates={"approve": "ship", "reject": "hold"})
    thread.see_through("cancel", "cancel")
    assert (thread.ran(), thread.needs_attention) == ([], False)
    thread.assert_carries_on()
