"""The guard inside real frameworks: it refuses no ordinary call, and lets none run twice."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.agent import Plain

from .releases import ADK, AG2, AGNO, CREWAI, LANGGRAPH, MAF, PYDANTIC, STRANDS
from .trial import Trial, edit

PREVIEW = "maf-1.0.0b260304/"
MIXING = [f"{each}guarded" for each in (MAF, PYDANTIC, LANGGRAPH, STRANDS, ADK, AG2, AGNO)]
ALL = [*MIXING, f"{CREWAI}guarded"]


def witnesses(thread):
    return {call["confirmed_by"] for call in thread.rows("tool-calls") if call["status"] == "executed"}


@pytest.mark.parametrize("route", [*ALL, f"{MAF}guarded-middleware"])
def test_defaults_parsed_values_injected_context_and_equal_calls_are_all_let_through(trial, route):
    thread = trial(route, "plain rich rich")
    assert thread.see_through("approve", "approve", "approve") == 0
    assert (thread.ran(), witnesses(thread), thread.warnings) == (["plain", "rich", "rich"], {"guard"}, set())
    assert thread.client.get(f"agents/{thread.agent}/")["guarded_tools"] == ["deploy"]
    thread.assert_carries_on()


@pytest.mark.parametrize("route", MIXING)
def test_of_two_equal_calls_only_the_approved_one_runs(trial, route):
    thread = trial(route, "a a b")
    assert thread.see_through("approve", "reject", "cancel") == 0
    assert (thread.ran(), thread.warnings) == (["a"], set())


@pytest.mark.parametrize("route", [f"{each}guarded" for each in (MAF, PYDANTIC, LANGGRAPH)])
def test_edited_arguments_are_the_ones_that_get_the_permit(trial, route):
    thread = trial(route, "rich")
    thread.see_through(edit(**thread.batch["items"][0]["arguments"] | {"target": "z", "day": "2031-05-06"}))
    assert (thread.ran(), witnesses(thread), thread.warnings) == (["z"], {"guard"}, set())


@pytest.mark.parametrize("route", ALL)
def test_two_threads_at_once_each_use_their_own_approvals(trial, route):
    threads = [trial(route, "a b") for _ in range(2)]

    def approve_all(thread):
        while thread.status == "waiting":
            thread.submit(*["approve"] * len(thread.batch["items"]))

    with ThreadPoolExecutor() as pool:
        list(pool.map(approve_all, threads))
    assert threads[0].ran() == ["a", "a", "b", "b"]
    for thread in threads:
        assert (sorted(thread.chips), thread.warnings) == ([("a", "executed"), ("b", "executed")], set())


@pytest.mark.parametrize("route", ALL)
def test_a_tool_that_raises_is_known_to_have_failed(trial, route):
    thread = trial(route, "boom")
    thread.submit("approve")
    [call] = thread.rows("tool-calls")
    assert (call["status"], call["confirmed_by"], call["result"]) == ("failed", "guard", "RuntimeError: boom exploded")
    assert "tool_failed" in thread.warnings


@pytest.mark.parametrize(
    "route", [f"{MAF}mended", f"{MAF}guarded-confirm", "maf-1.4.0/mended", "maf-1.3.0/mended", "maf-1.0.0rc5/mended"]
)
@pytest.mark.parametrize("refusal", ["reject", "cancel"])
def test_mixed_batches_finishes_a_mixed_batch_in_one_resume(trial, route, refusal):
    thread = trial(route, "a b c" if "rc5" in route else "a b ?k c")
    thread.submit("approve", refusal, "approve")
    assert (thread.status, len(thread.requests), thread.ran(), thread.warnings) == ("idle", 2, ["a", "c"], set())
    thread.assert_carries_on()


def test_without_it_the_finding_names_it_and_the_reask_works_through_the_guard(trial):
    thread = trial(f"{MAF}guarded-unmended", "a b c")
    thread.submit("approve", "reject", "approve")
    assert any("MixedBatches" in finding["message"] for finding in thread.rows("findings"))
    assert thread.chips == [("a", "not_run"), ("b", "rejected"), ("c", "not_run")]
    thread.recover()
    assert (thread.ran(), witnesses(thread), thread.needs_attention) == (["a", "c"], {"guard"}, False)


def test_the_calls_that_a_preview_drops_are_known_not_to_have_run_and_can_be_asked_for_again(trial):
    thread = trial(f"{PREVIEW}guarded", "rich b")
    thread.submit("approve", "approve")
    assert (thread.chips, thread.stall) == ([("rich", "executed"), ("b", "not_run")], ("dropped", "reask"))
    thread.recover()
    assert (thread.ran(), thread.chips[-1], thread.needs_attention) == (["b", "rich"], ("b", "executed"), False)


@pytest.mark.parametrize(("path", "runs"), [("/confirm", ["a", "a"]), ("/guarded-confirm", ["a"])])
def test_a_preview_that_gets_its_own_snapshot_back_runs_the_tool_again_unless_it_is_guarded(
    root, release, scripted, path, runs
):
    host, snapshot = release(PREVIEW.removesuffix("/")), []

    def like_a_stock_client(request):
        """The console repairs the history. Other clients answer the helper call, and send the host's snapshot back."""
        last = request["messages"][-1]
        if last["role"] == "tool":
            last = last | {"toolCallId": [call for each in snapshot for call in each.get("toolCalls", ())][-1]["id"]}
        request = request | {"messages": [*snapshot, last]}
        grant = {"approval-console-grant": proxy.headers[-1]["approval-console-grant"]}
        reply = httpx.post(host.url + path, json=request, headers=grant, timeout=30, trust_env=False)
        for event in (json.loads(line[5:]) for line in reply.text.splitlines() if line.startswith("data:")):
            snapshot[:] = event["messages"] if event["type"] == "MESSAGES_SNAPSHOT" else snapshot
        kept = {name: value for name, value in reply.headers.items() if name.startswith(("approval-", "content-type"))}
        return Plain(200, reply.content, kept)

    proxy = scripted(always=like_a_stock_client)
    thread = Trial(root, host, path, "a", through=proxy.url)
    thread.submit("approve")
    thread.say("thanks")
    assert thread.ran() == runs
    if len(runs) == 1:
        assert (thread.chips, thread.warnings) == ([("a", "executed")], {"blocked_by_guard"})


def test_whoever_reaches_the_agent_directly_can_run_nothing(trial):
    thread = trial(f"{PYDANTIC}guarded", "a")
    thread.submit("approve")
    for headers in ({}, {"Approval-Console-Grant": "made-up"}):
        httpx.post(thread.url, json=thread.requests[-1], headers=headers, timeout=30, trust_env=False)
    assert thread.ran() == ["a"]
