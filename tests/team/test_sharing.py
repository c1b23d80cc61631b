"""Confirming, stopping, giving up, assigning, notes and reminders, through the API."""

import json
import threading

from tests.support.agent import Plain
from tests.support.streams import ACCEPTED, FINISHED, STARTED, asking_for, executing, gating, proposes, reports, says
from tests.support.waiting import eventually


def confirming(thread, position, *, ran, note="I looked"):
    return "POST", f"tool-calls/{thread.rows('tool-calls')[position]['id']}/confirm/", {"ran": ran, "note": note}


def test_confirming_settles_a_doubt_once_and_the_agent_hears_of_it_without_the_note(play, ann):
    thread, agent = play(asking_for("a", "b"), [STARTED, FINISHED], [STARTED, FINISHED])
    thread.submit("approve", "approve")
    assert ann.refusal(*confirming(thread, 0, ran=True, note=" ")) == (400, "blank")
    call = ann.ok(*confirming(thread, 0, ran=True, note="private"))
    assert (call["status"], call["confirmed_by"], thread.needs_attention) == ("executed", "person", True)
    assert ann.refusal(*confirming(thread, 0, ran=False)) == (409, "not_in_doubt")
    ann.ok(*confirming(thread, 1, ran=False))
    assert not thread.needs_attention
    thread.say("Go on")
    told = [each["content"] for each in agent.requests[2]["messages"] if each["role"] == "tool"]
    assert ["this call ran" in told[0], "did not run" in told[1], "private" in str(told)] == [True, True, False]


def test_a_later_result_contradicts_a_reviewer_who_recorded_that_it_did_not_run(play, ann):
    thread, _ = play(asking_for("a"), [STARTED, FINISHED], executing("a"))
    thread.submit("approve")
    ann.ok(*confirming(thread, 0, ran=False))
    thread.say("Go on")
    assert (thread.chips, thread.warnings) == ([("a", "executed")], {"confirmation_contradicted"})


def test_a_stopped_resume_ends_as_cut_and_only_reviewers_may_cut_it(root, app, ann, scripted):
    agent = scripted(asking_for("a", "b"), [STARTED, reports("a"), threading.Event()])
    thread = app.start(root.register(agent.url))
    ann.ok(*thread.submission("approve", "approve"))
    eventually(lambda: thread.rows("tool-calls")[0]["status"] == "executed", "the first result")
    assert app.ok("POST", f"threads/{thread.id}/stop/")["status"] == "running"
    assert ann.refusal("POST", f"threads/{thread.id}/abandon/", {}) == (409, "thread_busy")
    ann.ok("POST", f"threads/{thread.id}/stop/")
    assert (thread.chips, thread.batch["stall"]) == ([("a", "executed"), ("b", "unconfirmed")], "unknown")
    ann.ok("POST", f"threads/{thread.id}/abandon/", {"note": "Enough"})
    assert (thread.status, thread.needs_attention, thread.chips[1]) == ("idle", False, ("b", "unconfirmed"))
    assert len(agent.requests) == 2


def test_a_resume_that_was_stopped_before_it_was_sent_never_goes_out_by_itself(play, ann, scripted):
    thread, agent = play(asking_for("a"), recovery="automatic")
    submission = thread.submission("approve")
    agent.stop()
    ann.ok(*submission)
    ann.ok("POST", f"threads/{thread.id}/stop/")
    back = scripted(executing("a"), port=agent.server_port)
    assert (thread.status, thread.chips, back.requests) == ("blocked", [("a", "not_run")], [])
    thread.recover()
    assert (thread.chips, len(back.requests)) == ([("a", "executed")], 1)


def test_a_message_that_keeps_failing_is_one_warning_with_a_count(play, root):
    thread, _ = play(Plain(401), Plain(401), [STARTED, FINISHED])
    for expected in ([1], [2]):
        thread.rested()
        assert [each["times"] for each in thread.rows("findings") if not each["resolved_at"]] == expected
        root.ok("POST", f"threads/{thread.id}/retry/")
    assert not thread.needs_attention
    assert root.refusal("POST", f"threads/{thread.id}/retry/") == (409, "nothing_to_retry")


def test_an_assignee_is_no_lock_and_notes_are_for_reviewers(root, agent, ann, bob, app):
    thread = app.start(agent().slug, "a")
    route = f"batches/{thread.batch['id']}/"
    assert ann.refusal("PUT", f"{route}assignee/", {"user": "app"}) == (400, "invalid")
    assert ann.ok("PUT", f"{route}assignee/", {"user": "ann"})["assignee"] == "ann"
    ann.ok("POST", f"{route}notes/", {"text": "private"})
    assert [(note["by"], note["text"]) for note in bob.get(route)["notes"]] == [("ann", "private")]
    assert "private" not in str([app.get(route), thread.rows("batches"), thread.rows("audit")])
    assert thread.seen_by(bob).submit("approve")["status"] == "idle"


def test_reminders_go_once_and_only_to_receivers_that_ask_for_them(root, agent, receiver, ann, bob):
    slug, new = agent(required_approvals=2, remind_seconds=1).slug, ["overdue", "needs_approver", "assigned"]
    asking, usual = receiver(slug, events=[f"batch.{each}" for each in [*new, "settled"]]), receiver(slug)
    thread = root.start(slug, "a b")
    asking.first(1)
    for position in range(2):
        thread.seen_by(ann).vote(position, "approve")
    ann.ok("PUT", f"batches/{thread.batch['id']}/assignee/", {"user": "bob"})
    thread.seen_by(bob).submit("approve", "approve")
    heard = {each["type"]: each["data"] for each in (json.loads(each.body) for each in asking.first(4))}
    assert (heard.keys(), heard["batch.assigned"]["assignee"]) == ({f"batch.{e}" for e in [*new, "settled"]}, "bob")
    assert len(root.all(f"notifications/?receiver={asking.added['id']}")) == 4
    assert len(root.all(f"notifications/?receiver={usual.added['id']}")) == 2


def test_a_failure_that_left_a_call_in_doubt_outlasts_a_later_one(play, root):
    thread, _ = play([STARTED, *proposes("a")], [STARTED, *says("Thinking"), threading.Event()])
    thread.rested()
    root.ok("POST", f"threads/{thread.id}/messages/", {"message": "Go on"})
    eventually(lambda: "Thinking" in str(root.all(f"threads/{thread.id}/messages/")), "the reply")
    root.ok("POST", f"threads/{thread.id}/stop/")
    assert (thread.chips, thread.warnings) == ([("a", "unconfirmed")], {"run_failed"})


def test_a_result_after_a_resend_does_not_contradict_the_reviewer(play, ann):
    thread, _ = play(gating("a", "b", schema=ACCEPTED), executing("a"), executing("b"))
    thread.submit("approve", "approve")
    ann.ok(*confirming(thread, 1, ran=False))
    thread.recover()
    assert (thread.chips, thread.warnings) == ([("a", "executed"), ("b", "executed")], set())
