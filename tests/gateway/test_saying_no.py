"""Withdrawing a request, through REST and from the chat."""

import threading

import pytest

from tests.support.client import codes
from tests.support.streams import FINISHED, STARTED, asking_for, executing, gating, obedient, run_error, says
from tests.support.waiting import eventually
from tests.team.forms import at_once

from .chat import END_USER, results, texts, user

WITHDRAWS = {"end_user": "Ann", "hold_seconds": 0, "on_client_stop": "withdraw"}
NOES = [(None, "cancelled"), ({"approved": False}, "resolved"), (False, "resolved"), ("No, thanks", "resolved")]


def withdrawal(thread):
    return "POST", f"threads/{thread.id}/withdraw/", {}


def notes(chat):
    return [(note["by"], note["text"]) for note in chat.thread.batch["notes"]]


def test_a_withdrawal_cancels_everything_whatever_the_votes(root, app, ann, scripted):
    agent = scripted(always=obedient)
    thread = app.start(root.register(agent.url), "a b")
    thread.seen_by(ann).vote(0, "approve")
    late = thread.submission("approve", "approve")
    assert ann.refusal(*withdrawal(thread)) == (403, "permission_denied")
    app.ok(*withdrawal(thread))
    assert "withdrawn by app" in ann.request(*late).text
    assert (thread.chips, thread.needs_attention) == ([("a", "cancelled"), ("b", "cancelled")], False)
    assert [entry["status"] for entry in agent.requests[1]["resume"]] == ["cancelled"] * 2


def test_a_withdrawal_says_why_it_is_too_late_or_too_early(root, app, ann, scripted):
    thread = app.start(root.register(scripted(asking_for("a"), executing("a"), executing()).url))
    thread.seen_by(ann).submit("approve")
    assert app.refusal(*withdrawal(thread)) == (409, "already_submitted")
    thread.say("thanks")
    assert app.refusal(*withdrawal(thread)) == (409, "nothing_to_withdraw")


def test_after_a_withdrawal_races_a_submit_the_chip_says_what_the_agent_got(root, app, ann, scripted):
    agent = scripted(always=obedient)
    slug = root.register(agent.url)
    for round_ in range(1, 9):
        thread = app.start(slug, "a")
        submission = thread.submission("approve")
        replies = at_once(lambda t=thread: app.request(*withdrawal(t)), lambda s=submission: ann.request(*s))
        assert [codes(reply) for reply in replies if reply.is_error] in ([], [["already_submitted"]])
        chips = thread.chips
        assert len(agent.requests) == 2 * round_
        [answer] = agent.requests[-1]["resume"]
        if answer["status"] == "resolved":
            assert replies[1].is_success
            assert chips == [("a", "executed")]
        else:
            # A withdrawal also takes back an approval that was submitted and has not left yet.
            assert chips in ([("a", "cancelled")], [("a", "not_run"), ("a", "cancelled")])


def test_no_rule_approves_what_the_agent_tries_after_a_withdrawal(root, app, scripted):
    rules = [{"name": "b", "when": "args.target == 'b'", "then": "approve"}]
    thread = app.start(root.register(scripted(asking_for("a"), asking_for("b")).url, rules=rules))
    thread.rested()
    app.ok(*withdrawal(thread))
    assert thread.chips == [("a", "cancelled"), ("b", "waiting")]


@pytest.mark.parametrize("no", NOES)
def test_a_no_to_the_consoles_interrupt_withdraws(chat_with, no):
    chat, _ = chat_with(always=obedient, **WITHDRAWS)
    chat.run("a")
    assert chat.run(resume=chat.answering(*no))[-1]["outcome"] == {"type": "success"}
    assert "cancelled" in results(chat.messages)[0][1]
    assert chat.thread.rows("batches")[0]["items"][0]["decision"]["by"] == ["Ann, through app"]


@pytest.mark.parametrize(("on_stop", "chip"), [("withdraw", "cancelled"), ("note", "waiting")])
def test_a_message_that_the_thread_has_no_room_for_is_refused_at_once_and_is_still_a_no(chat_with, on_stop, chip):
    refused = threading.Event()
    chat, _ = chat_with(asking_for("a"), [STARTED, refused, FINISHED], **WITHDRAWS | {"on_client_stop": on_stop})
    chat.run("a")
    assert chat.refusal(messages=[*chat.messages, *(user("Stop!") for _ in range(10_000))]) == (
        413,
        "too_many_messages",
    )
    refused.set()
    assert chat.thread.chips == [("a", chip)]
    assert on_stop == "withdraw" or notes(chat) == [("Ann, through app", "Stop!")]


@pytest.mark.parametrize("payload", [None, {"approved": True}, {"note": "no hurry"}])
def test_any_other_answer_and_a_hang_up_change_nothing(chat_with, payload):
    chat, agent = chat_with(always=obedient, **WITHDRAWS)
    chat.leave("a", after="approval_console:review")
    chat.run()
    chat.run(resume=chat.answering(payload))
    assert (chat.thread.chips, notes(chat), len(agent.requests)) == ([("a", "waiting")], [], 1)


def test_a_no_is_used_once_and_only_in_its_own_turn(chat_with):
    chat, _ = chat_with(asking_for("a"), asking_for("b"), executing(), asking_for("c"), **WITHDRAWS)
    chat.run("a")
    first = chat.answering(status="cancelled")
    chat.run(resume=first)
    second = chat.answering(status="cancelled")
    chat.run(resume=first)
    assert chat.thread.chips == [("a", "cancelled"), ("b", "waiting")]
    chat.thread.submit("reject")
    chat.run()
    chat.run("c")
    chat.run(resume=second)
    assert chat.thread.chips[-1] == ("c", "waiting")


def test_a_no_that_comes_late_still_stops_the_rest_of_its_turn(chat_with):
    chat, _ = chat_with(asking_for("a"), [*executing("a")[:-1], *asking_for("b")[1:]], executing(), **WITHDRAWS)
    chat.run("a")
    chat.thread.submit("approve")
    chat.run(resume=chat.answering(status="cancelled"))
    assert chat.thread.chips == [("a", "executed"), ("b", "cancelled")]


def test_one_persons_no_does_nothing_in_anothers_thread(chat_with):
    chat, _ = chat_with(always=obedient, **WITHDRAWS)
    chat.run("a")
    hers, no = chat.thread, chat.answering(status="cancelled")
    chat.headers[END_USER] = "Bob"
    assert chat.refusal(resume=no) == (404, "not_found")
    chat.thread_id, chat.messages, chat.interrupts = f"{chat.thread_id}-bob", [], []
    chat.run("b")
    assert chat.refusal(resume=no) == (403, "client_cannot_decide")
    assert (hers.status, chat.thread.status) == ("waiting", "waiting")


def test_a_new_message_withdraws_each_batch_of_the_turn_and_is_then_heard(chat_with):
    chat, agent = chat_with(
        asking_for("a"), asking_for("b"), executing(), [STARTED, *says("Fine"), FINISHED], **WITHDRAWS
    )
    chat.run("a")
    chat.run("never mind")
    assert texts(chat.messages) == ["a", "never mind", "Fine"]
    assert (chat.thread.chips, len(agent.requests)) == ([("a", "cancelled"), ("b", "cancelled")], 4)


def test_the_new_message_is_heard_once_though_its_sender_leaves_or_repeats_it(chat_with):
    answered = threading.Event()
    chat, agent = chat_with(asking_for("a"), [STARTED, answered, FINISHED], executing(), **WITHDRAWS)
    chat.run("a")
    chat.messages.append(user("never mind"))
    chat.hang_up_early()
    eventually(lambda: len(agent.requests) == 2, "the cancel")
    answered.set()
    eventually(lambda: len(agent.requests) == 3, "the message")
    chat.run()
    assert [each["messages"][-1]["content"] for each in agent.requests[2:]] == ["never mind"]


def test_a_no_can_be_a_note_and_a_repeat_adds_none(chat_with):
    chat, agent = chat_with(always=obedient, end_user="Ann", hold_seconds=0)
    chat.run("a")
    message = user("never mind")
    for _ in range(2):
        chat.run(resume=chat.answering({"approved": False, "reason": "Wrong order."}))
        assert chat.refusal(messages=[*chat.messages, message]) == (409, "thread_busy")
    assert notes(chat) == [("Ann, through app", "Asked to stop. Wrong order."), ("Ann, through app", "never mind")]
    assert len(agent.requests) == 1


def test_a_client_cannot_use_up_the_reviewers_notes(chat_with, ann):
    chat, _ = chat_with(always=obedient, hold_seconds=0)
    chat.run("a")
    chat.refusal(messages=[*chat.messages, *[user(f"{number} " + "x" * 5000) for number in range(250)]])
    ann.ok("POST", f"batches/{chat.thread.batch['id']}/notes/", {"text": "Seen"})
    assert [len(text) for _, text in notes(chat)] == [4000] * 20 + [4]


def test_a_client_cannot_withdraw_what_a_reviewer_asked_for(chat_with, app):
    chat, _ = chat_with(executing(), asking_for("a"), **WITHDRAWS)
    chat.run("hello")
    chat.thread.say("a")
    chat.run()
    chat.run(resume=chat.answering(status="cancelled"))
    assert app.refusal(*withdrawal(chat.thread)) == (403, "permission_denied")
    assert (chat.thread.chips, len(notes(chat))) == ([("a", "waiting")], 1)


@pytest.mark.parametrize(("setting", "status"), [("withdraw", "cancelled"), ("note", "waiting")])
def test_a_no_while_the_agent_is_running_holds_for_its_next_batch_even_if_a_rule_would_approve(
    chat_with, setting, status
):
    heard, rules = threading.Event(), [{"name": "all", "then": "approve"}]
    slowly = [STARTED, heard, *asking_for("a")[1:]]
    chat, _ = chat_with(slowly, executing(), rules=rules, **WITHDRAWS | {"on_client_stop": setting})
    chat.endpoint += "?calls=true"
    first = chat.start("go").held()
    interrupt_id = first.events[1]["value"]["interruptId"]
    saying_no = chat.start(resume=[{"interruptId": interrupt_id, "status": "cancelled"}]).wait_for('"saidNo":true')
    heard.set()
    saying_no.result()
    assert chat.thread.chips == [("a", status)]


def test_a_withdrawn_batch_cannot_be_opened_again(chat_with):
    chat, _ = chat_with(gating("a"), [STARTED, run_error(code="APPROVAL_RESUME_INVALID")], **WITHDRAWS)
    chat.run("a")
    chat.run(resume=chat.answering(status="cancelled"))
    assert (chat.thread.batch["stall"], chat.thread.batch["recovery"]) == ("invalid", None)
