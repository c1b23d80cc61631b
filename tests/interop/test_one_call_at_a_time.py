"""Mastra and AG2 ask about one call at a time, report late, and ask for a sub-agent's calls too."""

import json

import pytest

from tests.support.client import target
from tests.support.waiting import eventually

from .releases import AG2, MASTRA
from .trial import respond


@pytest.mark.parametrize("route", [MASTRA, AG2])
def test_an_approved_call_is_in_doubt_without_a_warning_until_its_result_comes(trial, route):
    thread = trial(route, "a b")
    thread.submit("approve")
    [ran], [held] = thread.ran(), [target(item) for item in thread.batch["items"]]
    assert (dict(thread.chips), thread.warnings) == ({ran: "unconfirmed", held: "waiting"}, set())
    thread.submit("cancel")
    assert (dict(thread.chips), thread.ran()) == ({ran: "executed", held: "cancelled"}, [ran])


@pytest.mark.parametrize("route", [MASTRA, f"{MASTRA}sub", f"{MASTRA}sub-attributed", f"{AG2}sub"])
@pytest.mark.parametrize("targets", ["a", "a b a"])
def test_each_call_is_shown_with_its_tool_and_arguments_and_decided_apart(trial, route, targets):
    thread = trial(route, targets)
    expected = []
    for action in ("approve", "reject", "reject")[: len(targets.split())]:
        [item] = thread.batch["items"]
        assert item["tool"] == "deploy"
        thread.submit(action)
        approved = "unconfirmed" if route.startswith(AG2) else "executed"  # AG2 streams no result of a sub-agent's
        expected.append((target(item), approved if action == "approve" else "rejected"))
    assert sorted(name for name, _ in expected) == sorted(targets.split())
    assert [
        (target(call), call["status"]) for call in thread.rows("tool-calls") if call["name"] == "deploy"
    ] == expected
    assert (thread.status, thread.ran()) == ("idle", [expected[0][0]])


@pytest.mark.parametrize("route", [MASTRA, f"{MASTRA}sub", f"{MASTRA}sub-attributed"])
@pytest.mark.parametrize("targets", ["a", "a b"])
def test_the_model_is_later_shown_each_call_once_and_with_a_result(trial, route, targets):
    thread = trial(route, targets)
    thread.see_through(*["approve" for _ in targets.split()])
    thread.say("thanks")
    messages = json.loads(thread.host.prompt())
    parts = [part for message in messages if message["role"] != "system" for part in message["content"]]
    calls, results = (
        [each["toolCallId"] for each in parts if each["type"] == kind] for kind in ("tool-call", "tool-result")
    )
    assert calls
    assert sorted(calls) == sorted(set(results))


def test_nobody_can_switch_off_ag2s_gate_by_answering_always(trial):
    thread = trial(AG2, "a")
    assert thread.client.refusal(*thread.submission(respond("Always")))[0] == 400


def test_a_pause_that_ag2_has_dropped_runs_nothing(trial):
    thread = trial(f"{AG2}brief", "a")
    eventually(lambda: thread.now()["status"] == "blocked", "the pause to expire")
    assert (thread.chips, thread.stall, thread.ran()) == ([("a", "expired")], ("forgotten", "reask"), [])


def test_a_tool_that_returns_true_is_not_taken_for_the_answer_handed_back(trial):
    thread = trial(AG2, "true")
    thread.submit("approve")
    assert (thread.chips, thread.needs_attention) == ([("true", "executed")], False)
