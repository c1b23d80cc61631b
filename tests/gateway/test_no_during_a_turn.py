"""A no counts whenever it is said: while rules decide batch after batch, before a resume leaves, and in a stall."""

import threading

import pytest

from tests.rules.support import SMALL, decisions, refunds
from tests.support.agent import Plain
from tests.support.shop import Shop, plan
from tests.support.streams import (
    ACCEPTED,
    FINISHED,
    STARTED,
    answering,
    executing,
    gate,
    gating,
    paused,
    proposes,
    reports,
    says,
)
from tests.support.waiting import eventually

from .chat import Chat, texts, user

SIX = plan(*[[amount] for amount in range(1, 7)])
CHART = [{"name": "chart", "description": ""}]
REISSUED = [STARTED, paused(gate("b"))]


def post(thread, route, body=None, **headers):
    return thread.client.request("POST", f"threads/{thread.id}/{route}/", body, **headers)


def entries(agent):
    return [entry for request in agent.requests for entry in request.get("resume", ())]


@pytest.fixture
def refunding(root, app, scripted):
    """Starts six batches that a rule approves, and holds the agent once it has made the first refund."""

    def start(**settings):
        shop = Shop()

        def holding(request):
            shop.may_go_on.clear()
            return shop(request)

        slug = root.register_with_defaults(scripted(shop, holding, always=shop).url, rules=[SMALL], **settings)
        thread = app.start(slug, SIX)
        eventually(lambda: shop.ran, "the first refund")
        return shop, thread

    return start


@pytest.mark.parametrize(
    ("route", "body", "headers", "status"),
    [
        ("messages", {"message": "Stop!"}, {}, 409),
        ("messages", {"message": "Stop!"}, {"Idempotency_Key": "once"}, 409),
        ("withdraw", None, {}, 202),
        ("stop", None, {}, 202),
    ],
)
def test_a_requesters_no_ends_a_turn_that_rules_are_deciding(refunding, route, body, headers, status):
    shop, thread = refunding()
    assert post(thread, route, body, **headers).status_code == status
    shop.may_go_on.set()
    assert (thread.chips, shop.amounts) == ([(1, "executed"), (2, "cancelled"), (3, "waiting")], [1])
    assert "turn.refused" in [entry["action"] for entry in thread.rows("audit")]


def test_withdraw_cancels_the_next_batch_whatever_the_setting(refunding):
    shop, thread = refunding(on_client_stop="note")
    post(thread, "withdraw")
    shop.may_go_on.set()
    assert thread.chips[1] == (2, "cancelled")


@pytest.mark.parametrize(("sender", "setting"), [("app", "note"), ("ann", "withdraw")])
def test_a_message_that_cannot_withdraw_stops_the_rules_and_reaches_the_reviewers(
    request, refunding, root, sender, setting
):
    shop, thread = refunding(on_client_stop=setting)
    reply = post(thread.seen_by(request.getfixturevalue(sender)), "messages", {"message": "Hold on"})
    assert "counts as a no" in reply.text
    shop.may_go_on.set()
    batch = thread.seen_by(root).batch
    assert (decisions(thread), shop.amounts) == ([("small", None)], [1])
    assert [(note["by"], note["text"]) for note in batch["notes"]] == [(sender, "Hold on")]


def test_a_message_that_is_only_sent_twice_is_no_no(refunding):
    shop, thread = refunding()
    assert post(thread, "messages", {"message": SIX}).status_code == 409
    shop.may_go_on.set()
    assert (thread.status, len(shop.ran)) == ("idle", 6)


def test_a_chats_message_withdraws_the_rest_and_is_then_heard(console, scripted):
    shop = Shop()
    shop.may_go_on.clear()
    chat = Chat(console, scripted(always=shop).url, rules=[SMALL], on_client_stop="withdraw")
    chat.leave(SIX, after="RUN_STARTED")
    second = chat.start("never mind")
    eventually(lambda: chat.admin.all(f"audit/?thread={chat.thread.id}&action=turn.refused"), "the no")
    shop.may_go_on.set()
    second.result()
    assert (shop.ran, texts(chat.messages)[-2:]) == ([], ["never mind", "All done."])


@pytest.mark.parametrize(("setting", "chip"), [("withdraw", "cancelled"), ("note", "waiting")])
def test_a_rules_approval_that_has_not_left_is_taken_back(root, app, scripted, setting, chip):
    leaving = threading.Event()
    *proposal, pause = refunds(20)
    away = scripted([*proposal, leaving, pause])
    thread = app.start(root.register(away.url, rules=[SMALL], on_client_stop=setting))
    eventually(lambda: away.requests, "the message")
    away.shutdown()
    away.socket.close()
    leaving.set()
    eventually(lambda: any(run["error"] for run in thread.seen_by(root).rows("runs")), "a failure to connect")
    post(thread, "messages", {"message": "Stop!"})
    back = scripted(always=executing(), port=away.server_port)
    assert (thread.chips, thread.needs_attention) == ([(20, "not_run"), (20, chip)], False)
    assert [entry["status"] for entry in entries(back)] == ["cancelled"] * (chip == "cancelled")


def test_a_withdrawal_takes_back_a_reviewers_approval_that_has_not_left(root, app, ann, scripted):
    away = scripted(refunds(300))
    thread = app.start(root.register_with_defaults(away.url))
    thread.rested()
    away.shutdown()
    away.socket.close()
    ann.ok(*thread.submission("approve"))
    eventually(lambda: any(run["error"] for run in thread.seen_by(root).rows("runs")), "a failure to connect")
    assert "withdrew" in post(thread, "messages", {"message": "Stop!"}).text
    back = scripted(always=executing(), port=away.server_port)
    assert thread.chips == [(300, "not_run"), (300, "cancelled")]
    assert [entry["status"] for entry in entries(back)] == ["cancelled"]


def test_withdraw_counts_while_the_agent_waits_for_a_clients_tool(console, scripted):
    agent = scripted([STARTED, *proposes("c", name="chart"), FINISHED], refunds(50), executing())
    chat = Chat(console, agent.url, rules=[SMALL], hold_seconds=0)
    chat.run("go", tools=CHART)
    assert post(chat.thread.seen_by(console.client("app", "requester")), "withdraw").status_code == 202
    chat.run(messages=[*chat.messages, answering("c", "drawn")], tools=CHART)
    assert chat.thread.chips[-1] == (50, "cancelled")


def test_a_note_outlasts_the_wait_for_a_clients_tool(console, scripted):
    may_go_on = threading.Event()
    agent = scripted([STARTED, may_go_on, *proposes("c", name="chart"), FINISHED], refunds(300))
    chat = Chat(console, agent.url, hold_seconds=0)
    stream = chat.start("go", tools=CHART)
    eventually(lambda: agent.requests, "the message")
    chat.post(messages=[*chat.messages, user("never mind")], tools=CHART)
    may_go_on.set()
    stream.result()
    chat.run(messages=[*chat.messages, answering("c", "drawn")], tools=CHART)
    assert [note["text"] for note in chat.thread.batch["notes"]] == ["never mind"]


@pytest.mark.parametrize("reply_id", [None, "made-up"], ids=["a reused id", "an id of the client's own"])
def test_a_message_that_stands_before_the_reply_is_still_a_no(chat_with, reply_id):
    def saying(text):
        return [{**event, "messageId": "always the same"} for event in says(text)]

    asking = [STARTED, *saying("On it"), *refunds(300)[1:]]
    script = ([STARTED, *saying("Hi"), FINISHED], asking)
    chat, _ = chat_with(*script, always=executing(), hold_seconds=0, on_client_stop="withdraw")
    chat.run("hello")
    chat.run("refund")
    replies = [{**each, "id": reply_id or each["id"]} for each in chat.messages[3:]]
    chat.post(messages=[*chat.messages[:3], user("never mind"), *replies])
    assert chat.thread.chips == [(300, "cancelled")]


def test_no_recovery_carries_an_approval_after_a_withdrawal(root, app, ann, scripted):
    heard = threading.Event()
    agent = scripted(gating("a", "b"), [STARTED, heard, REISSUED[1]], executing())
    thread = app.start(root.register_with_defaults(agent.url))
    ann.ok(*thread.submission("approve", "reject"))
    eventually(lambda: len(agent.requests) == 2, "the resume")
    post(thread, "withdraw")
    heard.set()
    assert (thread.status, thread.needs_attention) == ("idle", False)
    assert thread.chips == [("a", "not_run"), ("b", "rejected")]
    assert [run["kind"] for run in thread.rows("runs")] == ["message", "resume", "close"]


def test_a_withdrawal_during_a_reask_keeps_the_calls_from_being_asked_for(root, app, ann, scripted):
    heard = threading.Event()
    agent = scripted(gating("a", "b"), REISSUED, [STARTED, heard, FINISHED])
    thread = app.start(root.register_with_defaults(agent.url))
    ann.ok(*thread.submission("approve", "reject"))
    eventually(lambda: len(agent.requests) == 3, "the release")
    post(thread, "withdraw")
    heard.set()
    assert (thread.status, thread.chips[0], len(agent.requests)) == ("idle", ("a", "not_run"), 3)


def test_the_remaining_approvals_are_not_resent_after_a_withdrawal(root, app, ann, scripted):
    heard = threading.Event()
    agent = scripted(gating("a", "b", schema=ACCEPTED), [STARTED, reports("a"), heard, FINISHED], executing())
    thread = app.start(root.register_with_defaults(agent.url))
    ann.ok(*thread.submission("approve", "approve"))
    eventually(lambda: len(agent.requests) == 2, "the resume")
    post(thread, "withdraw")
    heard.set()
    thread.rested()
    assert [entry["payload"] for entry in agent.requests[2]["resume"]] == [{"accepted": False}]


def test_a_message_during_a_stall_cancels_what_never_arrived_and_is_heard(chat_with):
    replies = refunds(300), Plain(401), executing(), [STARTED, *says("Fine"), FINISHED]
    chat, agent = chat_with(*replies, on_client_stop="withdraw", hold_seconds=0)
    chat.run("go")
    assert chat.thread.submit("approve")["status"] == "blocked"
    chat.run("never mind")
    assert (texts(chat.messages)[-1], agent.requests[2]["resume"][0]["status"]) == ("Fine", "cancelled")


def test_a_stall_in_which_a_call_may_have_run_still_needs_a_reviewer(chat_with):
    chat, _ = chat_with(refunds(300), [STARTED], on_client_stop="withdraw", hold_seconds=0)
    chat.run("go")
    chat.thread.submit("approve")
    assert chat.refusal(messages=[*chat.messages, user("never mind")]) == (409, "thread_busy")
    assert (chat.thread.batch["stall"], chat.thread.batch["notes"][0]["text"]) == ("unknown", "never mind")


def test_every_no_makes_a_prepared_submit_stale_but_a_repeated_cancel_does_not(chat_with, root):
    chat, _ = chat_with(refunds(300), executing(), hold_seconds=0)
    chat.run("go")
    for say_no in (
        lambda: chat.run(resume=chat.answering(status="cancelled")),
        lambda: chat.post(messages=[*chat.messages, user("No.")]),
        lambda: chat.post(messages=[*chat.messages, user("No.")]),
    ):
        prepared = chat.thread.submission("approve")
        say_no()
        assert root.refusal(*prepared) == (409, "stale_batch")
    prepared = chat.thread.submission("approve")
    chat.run(resume=chat.answering(status="cancelled"))
    root.ok(*prepared)
