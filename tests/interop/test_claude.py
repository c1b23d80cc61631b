"""The Claude Agent SDK's adapter, with the real Claude Code command behind it."""

import pytest

from tests.support.waiting import eventually

from .releases import CLAUDE
from .trial import edit, reject

RECIPE = f"{CLAUDE}recipe/"


def test_the_recipe_is_recognised_and_only_the_first_gated_call_of_a_response_is_asked_about(trial):
    thread = trial(RECIPE, "a b ?k")
    assert (thread.batch["dialect"], len(thread.batch["items"])) == ("claude-agent-sdk", 1)
    assert (thread.chips, thread.ran()) == ([("a", "waiting"), ("b", "not_run"), ("k", "executed")], [])
    thread.submit("approve")
    assert (thread.chips, thread.ran()) == ([("a", "executed"), ("b", "not_run"), ("k", "executed")], ["a"])

    thread.say("deploy c d")
    thread.submit(reject("Not on a Friday"))
    assert "Not on a Friday" in thread.host.prompt()
    assert thread.chips[3:] == [("c", "rejected"), ("d", "not_run")]
    thread.assert_carries_on()
    assert (thread.ran(), thread.findings) == (["a", "next"], set())


def test_an_edit_runs_in_place_of_the_original(trial):
    thread = trial(RECIPE, "a")
    thread.submit(edit(target="z"))
    assert (thread.chips[0][1], thread.ran(), thread.findings) == ("executed", ["z"], set())


@pytest.mark.parametrize("arguments", [{}, {"target": ["z"]}])
def test_an_edit_that_the_tool_cannot_take_never_runs_the_original(trial, arguments):
    thread = trial(RECIPE, "a")
    thread.submit(edit(**arguments))
    assert (thread.ran(), thread.needs_attention) == ([], True)


def test_a_cancel_and_an_expiry_run_nothing_and_free_the_thread(trial):
    thread = trial(RECIPE, "a")
    thread.submit("cancel")
    thread.client.ok("PATCH", f"agents/{thread.agent}/", {"deadline_seconds": 1})
    thread.say("deploy b")
    eventually(lambda: thread.status == "idle", "the batch to expire")
    assert (thread.chips, thread.ran(), thread.warnings) == ([("a", "cancelled"), ("b", "expired")], [], set())


def test_a_tool_that_raises_has_failed(trial):
    thread = trial(RECIPE, "boom")
    thread.submit("approve")
    assert (thread.chips, thread.ran(), thread.warnings) == ([("boom", "failed")], ["boom"], {"tool_failed"})


def test_an_in_process_tool_does_not_run_and_the_warning_says_what_works(trial):
    thread = trial(f"{CLAUDE}in-process/", "a")
    thread.submit("approve")
    assert (thread.stall, thread.chips, thread.ran()) == (("held", None), [("a", "not_run")], [])
    assert any("an MCP server of its own" in finding["message"] for finding in thread.rows("findings"))


def test_a_pause_that_a_restart_has_lost_can_be_asked_for_again(trial):
    thread = trial(RECIPE, "a")
    thread.host.restart()
    thread.submit("approve")
    assert (thread.stall, thread.chips, thread.ran()) == (("forgotten", "reask"), [("a", "not_run")], [])
    thread.recover()
    thread.submit("approve")
    assert (thread.status, thread.ran(), thread.needs_attention) == ("idle", ["a"], False)
