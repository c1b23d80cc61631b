"""The known faults of real releases, and the ways out of each stall."""

import pytest

from tests.support.agent import Plain


def test_a_mixed_batch_that_runs_nothing_is_named_and_reask_gets_it_through(trial):
    thread = trial("maf-1.8.1/", "a b c")
    thread.submit("approve", "reject", "approve")
    assert (thread.stall, thread.ran(), len(thread.rows("batches"))) == (("reissued", "reask"), [], 1)
    named = next(each for each in thread.rows("findings") if each["code"] == "interrupt_reissued")
    assert "1.4.0 to 1.8.1" in named["message"]

    thread.recover()
    assert (thread.status, thread.ran(), thread.needs_attention) == ("idle", ["a", "c"], False)
    assert '"b"' not in thread.requests[-2]["messages"][-1]["content"]


def test_no_approval_carries_over_to_a_call_that_the_model_changed(trial):
    thread = trial("maf-1.8.1/", "drift b", recovery="automatic")
    thread.submit("approve", "reject")
    assert [(item["arguments"], item["decision"]) for item in thread.batch["items"]] == [({"target": "drifted"}, None)]
    assert thread.ran() == []


def test_a_call_that_the_model_does_not_repeat_is_flagged(trial):
    thread = trial("maf-1.8.1/", "lazy b c", recovery="automatic")
    thread.submit("approve", "reject", "approve")
    assert (thread.ran(), dict(thread.chips)["lazy"], thread.needs_attention) == (["c"], "not_run", True)


@pytest.mark.parametrize("route", ["maf-1.3.0/", "maf-1.8.1/workflow"])
def test_the_hosts_that_the_docs_recommend_need_no_recovery(trial, route):
    assert trial(route, "a b c").see_through("approve", "reject", "approve") == 0


def test_approvals_that_were_dropped_are_unconfirmed_until_they_are_sent_again(trial):
    thread = trial("maf-1.0.1/", "a b c")
    thread.submit("approve", "approve", "approve")
    assert thread.chips == [("a", "executed"), ("b", "unconfirmed"), ("c", "unconfirmed")]
    assert (thread.stall, thread.warnings) == (("partial", "resend_remaining"), {"approval_unconfirmed"})
    assert thread.see_through() == 1  # one resend goes on while it makes progress
    assert (thread.ran(), thread.needs_attention) == (["a", "b", "c"], False)


@pytest.mark.parametrize("route", ["maf-1.8.1/", "maf-1.0.1/"])
def test_automatic_recovery_needs_no_operator(trial, route):
    thread = trial(route, "a b c", recovery="automatic")
    assert thread.see_through("reject", "approve", "approve") == 0
    assert thread.ran() == ["b", "c"]


def test_calls_that_the_final_event_leaves_out_are_still_items(trial):
    thread = trial("maf-1.0.0b260304/", "a b c")
    assert "interrupt_missing" in thread.findings
    thread.see_through("approve", "approve", "approve")
    assert thread.chips == [("a", "executed"), ("b", "unconfirmed"), ("c", "unconfirmed")]


@pytest.mark.parametrize("route", ["maf-1.0.0rc5/confirm", "maf-1.0.0b260304/confirm"])
def test_a_finished_call_stays_finished_and_the_history_does_not_run_it_again(trial, route):
    thread = trial(route, "a")
    thread.submit("approve")
    thread.say("thanks")
    assert (thread.chips, thread.ran()) == ([("a", "executed")], ["a"])


def test_a_hosted_approval_that_never_reaches_its_runtime_is_not_shown_as_executed(trial):
    thread = trial("maf-1.0.0rc5/hosted", "a")
    thread.submit("approve")
    assert (thread.chips, thread.ran(), thread.warnings) == ([("a", "failed")], [], {"tool_failed"})


def test_closing_frees_a_host_that_goes_on_holding_a_hosted_call_that_ran(trial):
    thread = trial("maf-1.8.1/hosted", "a b")
    thread.submit("approve", "reject")
    thread.say("thanks")
    assert thread.stall == ("held", None)
    thread.close()
    assert thread.chips == [("a", "executed"), ("b", "rejected")]
    thread.assert_carries_on()


@pytest.mark.parametrize("route", ["maf-1.8.1/", "maf-1.0.1/"])
def test_a_reviewers_reason_never_overwrites_an_argument_of_that_name(trial, route):
    thread = trial(route, "a:damaged")
    thread.submit({"action": "approve", "reason": "looks fine"})
    assert thread.ran() == ["a:damaged"]


def test_an_ungated_sibling_that_a_preview_drops_is_unconfirmed_and_needs_no_attention(trial):
    thread = trial("maf-1.0.0rc5/", "a ?k")
    thread.submit("approve")
    assert (thread.chips, thread.needs_attention) == ([("a", "executed"), ("k", "unconfirmed")], False)


def test_a_cancel_does_not_drop_an_ungated_sibling(trial):
    thread = trial("maf-1.8.1/", "a ?k")
    thread.submit("cancel")
    assert (thread.chips, thread.ran()) == ([("a", "cancelled"), ("k", "executed")], [])


@pytest.mark.parametrize(
    ("route", "votes", "chips"),
    [
        ("maf-1.8.1/", ["approve", "reject", "approve"], ["not_run", "rejected", "not_run"]),
        ("maf-1.0.1/", ["approve", "approve", "approve"], ["executed", "not_run", "not_run"]),
    ],
)
def test_closing_in_place_of_a_recovery_runs_nothing_more(trial, route, votes, chips):
    thread = trial(route, "a b c")
    thread.submit(*votes)
    thread.close()
    assert [status for _, status in thread.chips] == chips
    thread.assert_truthful()
    thread.assert_carries_on()


def submit_through(thread, stand_in):
    thread.point_at(stand_in.url)
    thread.submit("approve", "approve")
    thread.point_at(thread.url)


STATEFUL = ["maf-1.8.1/", "maf-1.8.1/checkpointed", "langgraph-0.0.47/", "strands-1.0.2/", "adk-0.11.0/outcome"]


@pytest.mark.parametrize("route", [*STATEFUL, "maf-1.0.1/"])
def test_closing_a_resume_that_never_arrived_frees_the_thread(trial, scripted, route):
    thread = trial(route, "a b")
    submit_through(thread, scripted(Plain(404)))
    assert thread.stall == ("undelivered", "resend")
    thread.close()
    assert (thread.chips, thread.ran()) == ([("a", "not_run"), ("b", "not_run")], [])
    thread.assert_carries_on()


@pytest.mark.parametrize("route", [*STATEFUL, "pydantic-2.82.0/"])
def test_closing_a_resume_whose_reply_was_lost_neither_repeats_nor_denies_what_ran(trial, scripted, route):
    thread = trial(route, "a b")

    def lose_the_reply(request):
        thread.host.post(thread.url, request)
        return Plain(502)

    submit_through(thread, scripted(lose_the_reply))
    assert thread.stall == ("unknown", None)
    thread.close()
    assert (thread.chips, thread.ran()) == ([("a", "unconfirmed"), ("b", "unconfirmed")], ["a", "b"])
    thread.assert_carries_on()


def test_nothing_is_ever_sent_for_a_call_that_any_answer_would_run_again(trial):
    thread = trial("langgraph-0.0.47/per-call", "boom")
    thread.submit("approve")
    for _ in range(2):
        thread.say("Try something else.")
        assert thread.stall == ("would_rerun", None)
        thread.close()
    assert thread.ran() == ["boom"]
    assert "result_after_rejection" not in thread.warnings
