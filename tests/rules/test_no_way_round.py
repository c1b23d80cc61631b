"""Rules bind every item about a call, and approve no more than they were written to."""

import pytest

from tests.gateway.chat import Chat
from tests.support.shop import Shop, plan
from tests.support.streams import (
    EDITABLE,
    FINISHED,
    STARTED,
    answering,
    approval,
    executing,
    paused,
    proposes,
    question,
)

from .support import FROZEN, LARGE, SMALL, decisions, refunds

# The ticket makes the item a question.
WITH_TICKET = EDITABLE | {"required": ["approved", "ticket"]}
NEVER = {"name": "never", "tool": "refund", "then": "reject"}
LIMITED = SMALL | {"limit": {"count": 2, "per_seconds": 3600}}


def answer(**fields):
    return {"action": "respond", "payload": {"approved": True, "ticket": "T-1", **fields}}


def actions(thread):
    return [action for _, action in decisions(thread)]


@pytest.fixture
def shop_with(root, scripted):
    def start(*batches, rules, schema=EDITABLE):
        shop = Shop(schema)
        thread = root.start(root.register_with_defaults(scripted(always=shop).url, rules=rules), plan(*batches))
        thread.rested()
        return shop, thread

    return start


def test_an_edit_inside_an_answer_meets_the_rules_and_is_shown(shop_with, root, bob):
    shop, thread = shop_with([20], rules=[LARGE], schema=WITH_TICKET)
    edit = answer(editedArgs={"amount": 50_000})
    assert root.refusal(*thread.submission(edit)) == (409, "undecided_items")
    assert thread.vote(0, **edit)["required_approvals"] == 2
    thread.seen_by(bob).submit(edit)
    assert (shop.amounts, thread.chips) == ([50_000], [(50_000, "executed")])
    [ended] = root.all(f"audit/?thread={thread.id}&action=call.ended")
    assert (ended["data"]["arguments"], ended["data"]["edited"]) == ({"amount": 50_000}, True)


@pytest.mark.parametrize(
    ("fields", "refusal"),
    [
        ({"editedArgs": {"amount": 13}}, (403, "forbidden_by_rule")),
        ({"edited_args": {"amount": 13}}, (403, "forbidden_by_rule")),
        ({"decisions": [{"edited_action": {"name": "refund", "args": {"amount": 13}}}]}, (403, "forbidden_by_rule")),
        ({"edited_args": '{"amount": 13}'}, (400, "invalid_payload")),
        ({"editedArgs": {"amount": 5}, "edited_args": {"amount": 13}}, (400, "invalid_payload")),
        ({"editedArgs": {"amount": 13, "allow": "no"}}, (403, "forbidden_by_rule")),
        ({"editedArgs": {"amount": 13}, "confirmed": False}, (400, "not_editable")),
        ({"edited_action": {"name": "wipe", "args": {"amount": 20}}}, (400, "not_editable")),
    ],
    ids=str,
)
def test_no_spelling_of_an_edit_gets_past_a_rejecting_rule(shop_with, root, fields, refusal):
    _, thread = shop_with([20], rules=[FROZEN], schema=WITH_TICKET)
    assert root.refusal(*thread.submission(answer(**fields))) == refusal


def test_an_answer_cannot_edit_one_of_several_calls_that_it_does_not_name(play, root):
    thread, _ = play([STARTED, *proposes("a"), *proposes("b"), paused(question(WITH_TICKET))])
    assert root.refusal(*thread.submission(answer(editedArgs={"amount": 900}))) == (400, "not_editable")


def test_a_rule_that_rejects_a_tool_cancels_a_question_about_its_call(shop_with):
    shop, thread = shop_with([20], rules=[NEVER], schema=WITH_TICKET)
    assert (shop.ran, thread.status, thread.chips) == ([], "idle", [(20, "cancelled")])


def test_a_question_about_a_call_takes_its_review_and_no_rule_answers_it(shop_with):
    _, thread = shop_with([20, 2000], rules=[SMALL, LARGE], schema=WITH_TICKET)
    assert [(item["decision"], item["required_approvals"]) for item in thread.batch["items"]] == [(None, 1), (None, 2)]


@pytest.mark.parametrize("interrupt", [question({"type": "string"}), {"id": "sure", "reason": "confirmation"}], ids=str)
def test_an_item_that_names_no_call_meets_the_rules_of_the_open_ones(play, interrupt):
    def asking(amount):
        return [STARTED, *proposes("a", name="refund", arguments=f'{{"amount": {amount}}}'), paused(interrupt)]

    banned, _ = play(asking(13), executing(), rules=[FROZEN | {"tool": "refund"}])
    large, _ = play(asking(2000), rules=[LARGE])
    assert (banned.status, banned.rows("batches")[0]["items"][0]["decision"]["by"]) == ("idle", ["rule:frozen"])
    assert large.batch["items"][0]["required_approvals"] == 2


def test_a_rule_approves_one_of_several_equal_calls(shop_with):
    _, thread = shop_with([20, 20.0, 21, 20], rules=[SMALL])
    assert actions(thread) == ["approve", None, "approve", None]


def test_nor_an_equal_call_that_is_asked_about_while_the_first_is_still_to_run(play):
    calls = [event for key in "ab" for event in proposes(key, name="refund", arguments='{"amount": 20}')]
    thread, _ = play([STARTED, *calls, paused(approval("a"))], [STARTED, paused(approval("b"))], rules=[SMALL])
    assert (actions(thread), len(thread.rows("batches"))) == ([None], 2)


@pytest.mark.parametrize("no", ["reject", "cancel"])
def test_a_refused_refund_does_not_come_back_in_parts_until_the_next_message(shop_with, no):
    shop, thread = shop_with([300], [50, 49], rules=[SMALL])
    thread.submit(no)
    assert (actions(thread), shop.ran) == ([None, None], [])
    thread.submit("reject", "reject")
    thread.say(plan([48]))
    assert shop.amounts == [48]


def test_a_rules_own_rejection_does_not_bar_the_tool(shop_with):
    shop, _ = shop_with([13], [20], rules=[FROZEN, SMALL])
    assert shop.amounts == [20]


def test_an_expiry_does_not_hide_a_persons_no(play):
    thread, _ = play(refunds(300), refunds(50), rules=[SMALL, LARGE | {"when": "true", "deadline_seconds": 3}])
    thread.vote(0, "reject")
    thread.wait_for_runs(2)
    assert "item.voted" not in [entry["action"] for entry in thread.rows("audit") if entry["actor_kind"] == "rule"]


def test_the_result_of_a_clients_tool_is_no_message(console, scripted):
    agent = scripted(refunds(300), [STARTED, *proposes("c", name="chart"), FINISHED], refunds(50))
    chat, tools = Chat(console, agent.url, rules=[SMALL], hold_seconds=0), [{"name": "chart", "description": ""}]
    chat.run("go", tools=tools)
    chat.thread.submit("reject")
    chat.run(tools=tools)
    chat.run(messages=[*chat.messages, answering("c", "drawn")], tools=tools)
    assert (len(agent.requests), actions(chat.thread)) == (3, [None])


@pytest.mark.parametrize(
    "changes",
    [
        [[LIMITED | {"name": "tiny"}]],
        [[LIMITED | {"name": "tiny", "when": "args.amount < 40"}]],
        [[LIMITED | {"name": "tiny"}], [LIMITED | {"name": "least"}]],
        [[LIMITED | {"name": "tiny"}, LIMITED | {"tool": "other"}]],
    ],
    ids=["renamed", "and changed", "twice", "and its name reused"],
)
def test_a_limit_survives_a_rename(with_rules, changes):
    agent = with_rules(LIMITED)
    agent.ask(1)
    for rules in changes:
        agent.change(*rules)
    assert actions(agent.ask(2, 3)) == ["approve", None]
