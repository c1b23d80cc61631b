"""Both releases of Foundry's real host, and the probe, against the agents' ledgers."""

import subprocess

import pytest

from tests.gateway.chat import Chat, results
from tests.support.server import COMMAND, clean_environment

from .releases import MAF

SILENT, CURRENT = "responses-1.0.0a260618/", "responses-1.0.0b261112/"  # The first reports no result.
ROUTES = [f"{release}{path}" for release in (SILENT, CURRENT) for path in ("responses", "guarded/responses")]


def ran(route):
    return "unconfirmed" if route == f"{SILENT}responses" else "executed"


def two_more_turns(thread):
    """Give what the model was last given."""
    thread.say("thanks")
    thread.say("recall")
    return thread.client.all(f"threads/{thread.id}/messages/")[-1]["content"]


@pytest.mark.parametrize("route", ROUTES)
def test_a_mixed_batch_is_one_resume_and_later_turns_run_nothing_again(trial, route):
    thread = trial(route, "a b c d")
    assert thread.submit("approve", "reject", "cancel", "approve")["status"] == "idle"
    assert thread.chips == [("a", ran(route)), ("b", "rejected"), ("c", "cancelled"), ("d", ran(route))]
    assert thread.warnings == ({"approval_unconfirmed"} if ran(route) == "unconfirmed" else set())
    recalled = two_more_turns(thread)
    assert ("deploy a b c d" in recalled, "thanks" in recalled, thread.ran()) == (True, True, ["a", "d"])


@pytest.mark.parametrize("route", ROUTES)
def test_approvals_that_follow_one_another_each_run_once(trial, route):
    thread = trial(route, "a then b then c then d")
    for vote in ("approve", "reject", "approve", "approve"):
        thread.submit(vote)
    two_more_turns(thread)
    assert thread.chips == [("a", ran(route)), ("b", "rejected"), ("c", ran(route)), ("d", ran(route))]
    assert (thread.ran(), "blocked_by_guard" in thread.warnings) == (["a", "c", "d"], False)


def test_a_tool_that_raises_has_failed_and_an_ungated_one_runs_with_the_resume(trial):
    thread = trial(f"{CURRENT}responses", "boom ?k")
    thread.submit("approve")
    assert thread.chips == [("boom", "failed"), ("k", "executed")]


def test_a_chat_reaches_it_through_the_gateway(console, release):
    url, rules = f"{release(CURRENT[:-1]).url}/responses", [{"name": "All", "tool": "deploy", "then": "approve"}]
    chat = Chat(console, url, rules=rules)
    chat.run("deploy a")
    assert [text for _, text in results(chat.messages)] == ["deployed a"]


@pytest.mark.parametrize("route", [f"{SILENT}responses", f"{CURRENT}responses"])
def test_a_host_that_has_lost_the_pause_runs_nothing_until_it_is_approved_afresh(trial, route):
    thread = trial(route, "a")
    thread.host.restart()
    thread.submit("approve")
    assert (thread.stall, thread.chips, thread.ran()) == (("forgotten", "reask"), [("a", "not_run")], [])


@pytest.mark.parametrize(
    ("route", "status", "words"),
    [(f"{CURRENT}responses", 0, "Responses API"), (MAF, 1, "MixedBatches")],
    ids=["sound", "mixed-batch"],
)
def test_the_probe_says_what_a_reviewer_would_meet(release, route, status, words):
    name, path = route.split("/", 1)
    host = release(name)
    deployed = host.watch()
    command = [COMMAND, "probe", f"{host.url}/{path}", "--message", "deploy a b", "--approve"]
    done = subprocess.run(command, env=clean_environment(), capture_output=True, text=True)
    assert (done.returncode, words in done.stdout) == (status, True), done.stdout
    assert deployed() == (["a", "b"] if status else ["a", "a", "b"])
