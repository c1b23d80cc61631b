"""What a client that asks with `?calls=true` is told about the turn, beyond each call's status."""

import pytest

from tests.support.streams import FINISHED, STARTED, asking_for, obedient, paused, proposes, question
from tests.support.waiting import eventually

from .chat import REVIEW, results
from .protocol import of_type

CALLS = "approval_console:calls"


def told(events, name):
    return [each["value"] for each in of_type(events, "CUSTOM") if each["name"] == name]


def rule(then):
    return {"name": f"secret-{then}", "when": f"args.target == '{then}'", "then": then}


@pytest.fixture
def asking(chat_with):
    def start(*replies, **settings):
        chat, agent = chat_with(*replies, **{"hold_seconds": 0} | settings)
        chat.endpoint += "?calls=true"
        return chat, agent

    return start


def test_each_call_says_what_kind_of_decider_it_had_and_its_edit(asking, console):
    chat, _ = asking(always=obedient, rules=[rule("approve"), rule("reject"), rule("requester")])
    chat.run("approve reject requester edited late")
    chat.run(resume=chat.answering({"approved": False}))
    chat.thread.vote(3, "approve", edited_arguments={"target": "staging"})
    assert {call["decidedBy"] for call in told(chat.run(), CALLS)[-1]} == {None}  # votes are not final

    console.expire(chat.thread, 4)
    eventually(lambda: chat.thread.now()["undecided"] == 0, "the expiry")
    chat.thread.submit()
    events = chat.run()
    assert [(call["decidedBy"], call["editedArguments"]) for call in told(events, CALLS)[-1]] == [
        ("rule", None),
        ("rule", None),
        ("requester", None),
        ("reviewer", {"target": "staging"}),
        ("expiry", None),
    ]
    assert "secret" not in str(events)
    assert "reviewer" not in str(results(chat.messages))


@pytest.mark.parametrize(("setting", "decider"), [("withdraw", "requester"), ("note", None)])
def test_the_review_says_what_a_no_would_do(asking, setting, decider):
    chat, _ = asking(always=obedient, on_client_stop=setting, end_user="Ann")
    assert {review["onNo"] for review in told(chat.run("a"), REVIEW)} == {setting}
    assert told(chat.run(resume=chat.answering(status="cancelled")), CALLS)[-1][0]["decidedBy"] == decider


def test_a_stall_with_no_recovery_is_told_before_its_error(asking):
    chat, _ = asking(asking_for("a"), [STARTED], on_client_stop="withdraw")
    chat.run("a")
    chat.thread.submit("approve")
    review = told(chat.run(), REVIEW)[-1]
    assert (review["status"], review["onNo"]) == ("blocked", "note")


def test_the_review_lists_the_questions_that_wait(asking):
    chat, _ = asking([STARTED, *proposes("a"), paused(question(), question(id="other", toolCallId="call-a"))])
    assert told(chat.run("go"), REVIEW)[-1]["questions"] == [
        {"message": "Which one?", "toolCallId": None},
        {"message": "Which one?", "toolCallId": "call-a"},
    ]


def test_an_agent_that_is_down_is_told_without_its_address(asking, scripted):
    chat, away = asking()
    away.stop()
    stream = chat.start("go").wait_for('"agentUnreachable":true')
    scripted([STARTED, FINISHED], port=away.server_port)
    assert f":{away.server_port}/" not in str(stream.result())


def test_a_client_that_does_not_ask_gets_none_of_it(chat_with):
    chat, _ = chat_with(asking_for("a"), hold_seconds=0)
    [review] = told(chat.run("a"), REVIEW)
    assert review.keys() == {"thread", "batch", "status", "since", "url", "interruptId"}
