"""Every framework gets a batch through with nothing but its URL, and the chips say what ran."""

import pytest

from tests.support.waiting import eventually

from .releases import ADK, AG2, AGNO, CREWAI, FRAMEWORKS, LANGGRAPH, MAF, MASTRA, PYDANTIC, STRANDS, TANSTACK
from .trial import REFUSED, edit, reject

VARIANTS = [
    f"{MAF}confirm",
    f"{MAF}hosted-service",
    f"{MAF}workflow",
    "maf-1.4.0/",
    "maf-1.3.0/",
    "maf-1.0.1/",
    "maf-1.0.1/confirm",
    "maf-1.0.0rc5/",
    "maf-1.0.0rc5/confirm",
    f"{LANGGRAPH}outcome",
    f"{LANGGRAPH}per-call",
    f"{ADK}outcome",
    f"{MASTRA}suspend",
    f"{AGNO}talkative",
    f"{AGNO}steps",
    f"{AG2}proof",
]


@pytest.mark.parametrize("route", FRAMEWORKS + VARIANTS)
def test_turn_after_turn_exactly_the_approved_calls_run_once(trial, route):
    turns = [
        {"a": "approve", "b": "reject", "c": "approve"},
        {"d": "cancel", "e": "reject"},
        {"f": "cancel", "g": "approve", "h": "approve"},
    ]
    thread, approved = trial(route, "a b c"), []
    for votes in turns:
        if votes is not turns[0]:
            thread.say("deploy " + " ".join(votes))
        thread.see_through(*votes.values())
        approved += [name for name, action in votes.items() if action == "approve"]
        assert thread.ran() == approved
        assert dict(thread.chips).items() >= {name: REFUSED.get(votes[name], "executed") for name in votes}.items()
        assert not thread.needs_attention
    assert thread.say("thanks")["status"] == "idle"
    assert thread.ran() == approved


@pytest.mark.parametrize("route", FRAMEWORKS)
def test_identical_calls_are_decided_apart_and_an_ungated_sibling_runs(trial, route):
    thread = trial(route, "a ?k a")
    thread.see_through("reject", "approve")
    assert thread.ran() == ["a"]
    assert {("a", "rejected"), ("k", "executed")} <= set(thread.chips)
    assert not thread.needs_attention


@pytest.mark.parametrize("route", [*FRAMEWORKS, CREWAI])
def test_a_tool_that_raises_is_never_shown_as_executed(trial, route):
    thread = trial(route, "boom")
    thread.submit("approve")
    assert thread.chips in ([("boom", "failed")], [("boom", "unconfirmed")])
    assert thread.needs_attention
    thread.say("thanks")
    assert thread.ran() == ["boom"]


@pytest.mark.parametrize("route", [MAF, PYDANTIC, LANGGRAPH, f"{LANGGRAPH}per-call", TANSTACK])
def test_an_edit_in_a_mixed_batch_runs_in_place_of_the_original(trial, route):
    thread = trial(route, "a b")
    thread.see_through(edit(target="z"), "reject")
    assert (thread.ran(), thread.needs_attention) == (["z"], False)


@pytest.mark.parametrize(
    "route",
    [STRANDS, ADK, MASTRA, AGNO, AG2, CREWAI, f"{MAF}workflow", f"{MAF}hosted", "maf-1.0.1/", f"{LANGGRAPH}no-edit"],
)
def test_no_edit_is_taken_where_it_would_not_run(trial, route):
    thread = trial(route, "a")
    assert thread.client.refusal(*thread.submission(edit(target="z"))) == (400, "not_editable")


@pytest.mark.parametrize("route", [PYDANTIC, LANGGRAPH, f"{LANGGRAPH}per-call", AGNO, f"{TANSTACK}recipe/"])
def test_a_reason_reaches_the_model_with_the_rejection(trial, route):
    thread = trial(route, "a")
    thread.submit(reject("Not on a Friday"))
    assert "Not on a Friday" in thread.host.prompt()
    assert (thread.chips, thread.warnings) == ([("a", "rejected")], set())


@pytest.mark.parametrize("route", [MAF, STRANDS, f"{MASTRA}recipe/", AG2, CREWAI, TANSTACK])
def test_a_reason_that_a_resume_cannot_carry_reaches_the_model_in_the_next_turn(trial, route):
    thread = trial(route, "a")
    thread.submit(reject("Not on a Friday"))
    thread.say("Why not?")
    assert "Not on a Friday" in thread.host.prompt()


@pytest.mark.parametrize("route", [*FRAMEWORKS, CREWAI, "maf-1.0.1/", f"{MAF}workflow"])
def test_an_expired_batch_runs_nothing_and_frees_the_thread(trial, route):
    thread = trial(route, "a b", deadline_seconds=1)
    eventually(lambda: thread.status == "idle", "the batch to expire")
    assert (sorted(thread.chips), thread.ran()) == ([("a", "expired"), ("b", "expired")], [])
    thread.client.ok("PATCH", f"agents/{thread.agent}/", {"deadline_seconds": None})
    thread.assert_carries_on()


@pytest.mark.parametrize(
    ("route", "dialect"),
    [
        (f"{MAF}recipe/", "agent-framework"),
        (f"{PYDANTIC}recipe/", "pydantic-ai"),
        (f"{LANGGRAPH}recipe/", "langgraph"),
        (f"{STRANDS}recipe/", "strands"),
        (f"{ADK}recipe/", "adk"),
        (f"{MASTRA}recipe/", "mastra"),
        (f"{AGNO}recipe/agui", "agno"),
        (f"{AG2}recipe/", "ag2"),
        (f"{TANSTACK}recipe/", "tanstack"),
    ],
)
def test_the_documented_recipe_works_and_is_recognised(trial, route, dialect):
    thread = trial(route, "a b")
    thread.see_through("approve", "reject")
    assert (thread.ran(), thread.needs_attention) == (["a"], False)
    agent = thread.client.get(f"agents/{thread.agent}/")
    assert agent["last_dialect"] == dialect
    assert agent["known_limits"]
