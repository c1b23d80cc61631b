"""Microsoft Agent Framework beyond a plain agent. Its restarts are in test_restarts.py."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.waiting import eventually

from .trial import REFUSED, edit, respond

MAF = "maf-1.8.1/"


def steps(**statuses):
    return [{"description": name, "status": status} for name, status in statuses.items()]


@pytest.mark.parametrize(("vote", "ran"), [(respond(True), ["a"]), (respond(False), []), ("cancel", [])])
def test_a_workflows_question_shows_its_facts_and_no_helper_chip(trial, vote, ran):
    thread = trial(f"{MAF}question", "a")
    [item] = thread.batch["items"]
    assert (item["kind"], item["facts"]) == ("question", {"prompt": "Deploy a?", "cost": 120})
    thread.submit(vote)
    assert (thread.status, thread.ran(), thread.chips) == ("idle", ran, [])


def test_a_workflow_served_as_an_agent_fails_and_points_to_the_set_up_that_works(trial):
    thread = trial(f"{MAF}as-agent", "a b")
    thread.submit("approve")
    [failure] = [finding for finding in thread.rows("findings") if finding["code"] == "run_failed"]
    assert "`workflow.as_agent()`" in failure["message"]
    assert "`AgentFrameworkWorkflow`" in failure["message"]
    assert (thread.chips, thread.ran(), thread.needs_attention) == ([("a", "unconfirmed")], [], True)


def test_an_answer_that_a_workflow_refuses_can_be_corrected(trial):
    thread = trial(f"{MAF}form", "a")
    thread.submit(respond({"tagret": "a"}))
    assert thread.stall == ("invalid", "reopen")
    thread.recover()
    thread.submit(respond({"target": "a"}))
    assert (thread.status, thread.ran(), thread.needs_attention) == ("idle", ["a"], False)


def test_a_workflow_that_fails_after_its_effect_is_not_taken_for_one_that_forgot(trial):
    thread = trial(f"{MAF}form", "a")
    thread.submit(respond({"target": "boom"}))
    assert (thread.status, thread.ran(), thread.warnings) == ("idle", ["boom"], {"run_failed"})


def test_a_call_that_the_middleware_holds_for_its_sibling_is_waiting(trial):
    thread = trial(f"{MAF}middleware", "a b")
    thread.submit("approve")
    assert (thread.chips, thread.warnings) == ([("a", "waiting"), ("b", "waiting")], set())
    thread.see_through("approve")
    assert thread.ran() == ["a", "b"]


@pytest.mark.parametrize(
    ("votes", "recovery"),
    [
        ("approve reject approve", "manual"),
        ("reject approve reject", "manual"),
        ("reject reject approve", "automatic"),
        ("approve reject cancel", "automatic"),
        ("cancel approve approve", "automatic"),
    ],
)
def test_one_reask_recovers_a_mix_across_the_middlewares_batches(trial, votes, recovery):
    thread, votes = trial(f"{MAF}middleware", "a b c", recovery=recovery), dict(zip("abc", votes.split(), strict=True))
    assert thread.see_through(*votes.values()) == (recovery == "manual")
    assert dict(thread.chips) == {name: REFUSED.get(action, "executed") for name, action in votes.items()}
    assert not thread.needs_attention

    thread.say("deploy a b c")
    assert thread.batch["items"][0]["decision"] is None


def test_closing_frees_the_middleware_of_several_rejections(trial):
    thread = trial(f"{MAF}middleware", "a b c")
    for vote in ("reject", "approve", "reject"):
        thread.submit(vote)
    thread.close()
    assert (thread.chips, thread.ran()) == ([("a", "rejected"), ("b", "not_run"), ("c", "rejected")], [])
    thread.assert_carries_on()


def test_a_rejected_prediction_is_rolled_back_before_the_model_sees_it(trial):
    thread = trial(f"{MAF}predictive", "kept")
    thread.submit("approve")
    thread.say("deploy unwanted")
    change = thread.batch["items"][0]["state_change"]["target"]
    assert (change["before"], change["after"]) == ("kept", "unwanted")
    thread.submit("reject")
    thread.say("Where are we?")
    assert [request["state"] for request in thread.requests[-2:]] == [{"target": "kept"}] * 2
    assert '"target": "kept"' in thread.host.prompt()


def test_a_step_that_was_switched_off_does_not_run(trial):
    thread, chosen = trial(f"{MAF}steps", "a b"), steps(a="disabled", b="enabled")
    thread.submit(edit(steps=chosen))
    thread.say("thanks")
    assert (thread.ran(), thread.requests[-1]["state"], thread.warnings) == (["b"], {"steps": chosen}, set())


def test_a_confirmation_with_no_tool_behind_it_takes_steps_and_claims_no_execution(trial):
    thread, chosen = trial(f"{MAF}confirm-steps", "a b"), steps(a="disabled", b="enabled")
    thread.submit(edit(steps=chosen))
    assert "1 approved steps:\n\n1. b" in thread.client.all(f"threads/{thread.id}/messages/")[-1]["content"]
    thread.say("deploy c")
    thread.submit("reject")
    thread.say("thanks")
    assert [status for _, status in thread.chips] == ["unconfirmed", "rejected"]
    assert thread.requests[-1]["state"] == {"steps": chosen}


def test_the_deadline_that_the_host_keeps_to_itself_is_shown(trial):
    deadline = datetime.fromisoformat(trial(f"{MAF}overnight", "a").batch["items"][0]["expires_at"])
    assert timedelta(hours=23) < deadline - datetime.now(UTC) <= timedelta(hours=24)


# For 15 minutes the host knows that an approval has expired. After that it knows nothing of it.
LATE = pytest.mark.parametrize("hours", [24.1, 72])


@LATE
def test_an_approval_that_comes_too_late_is_asked_for_again_and_does_not_carry_over(trial, hours):
    thread = trial(f"{MAF}overnight", "a b", recovery="automatic")
    thread.host.post(f"/delay?hours={hours}")
    thread.submit("approve", "reject")
    assert (thread.stall, thread.chips) == (("forgotten", "reask"), [("a", "not_run"), ("b", "rejected")])
    thread.recover()
    assert (thread.status, thread.ran()) == ("waiting", [])
    thread.see_through("approve")
    assert thread.ran() == ["a"]


@LATE
def test_a_batch_that_the_console_expired_too_can_be_asked_for_again(trial, release, hours):
    release("maf-1.8.1").post(f"/delay?hours={hours}")
    thread = trial(f"{MAF}overnight", "a", deadline_seconds=1)
    eventually(lambda: thread.status != "waiting", "the batch to expire")
    assert (thread.stall, thread.chips) == (("forgotten", "reask"), [("a", "expired")])
    thread.client.ok("PATCH", f"agents/{thread.agent}/", {"deadline_seconds": None})
    thread.recover()
    thread.see_through("approve")
    assert thread.ran() == ["a"]


def test_the_conversation_goes_on_after_the_model_fails_and_the_resume_is_not_repeated(trial):
    thread = trial(f"{MAF}failing", "a")
    thread.submit("approve")
    assert (thread.status, thread.chips, thread.warnings) == ("idle", [("a", "executed")], {"run_failed"})
    thread.say("Are you back?")
    assert "resume" not in thread.requests[-1]
    assert "deployed a" in thread.host.prompt()
    assert (thread.rows("runs")[-1]["status"], thread.ran()) == ("finished", ["a"])


def test_reask_works_without_snapshots(trial):
    thread = trial(f"{MAF}no-snapshots", "a b c")
    assert thread.see_through("approve", "reject", "approve") == 1
    assert (thread.ran(), dict(thread.chips)["b"], thread.needs_attention) == (["a", "c"], "rejected", False)
