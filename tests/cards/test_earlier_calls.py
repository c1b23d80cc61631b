"""What an item knows of other calls about its subject, and how that binds the rules."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.utils.html import strip_tags

from tests.gateway.chat import Chat
from tests.support.requests import Asked, Program
from tests.support.shop import Shop, plan
from tests.support.waiting import eventually

BY_ORDER = {"refund": {"subject": ["order"], "title": "Refund {amount} on order {order}"}}
SMALL = {"name": "small", "when": "args.amount <= 50", "then": "approve"}


def earlier(thread, position=0):
    return [(each["thread"], each["status"]) for each in thread.batch["items"][position]["earlier_calls"]]


def text_of(pages, thread):
    return re.sub(r"\s+", " ", strip_tags(pages.get(f"/threads/{thread.id}/").text))


def backdate(console, thread, days):
    console.shell(
        f"from datetime import timedelta\nthen = now() - timedelta(days={days})\n"
        f"ToolCall.objects.filter(thread='{thread.id}').update(created_at=then, ended_entry=None)\n"
        f"Batch.objects.filter(thread='{thread.id}').update(submitted_at=then)\n"
        f"Vote.objects.filter(item__batch__thread='{thread.id}').update(at=then)"
    )


def test_a_card_says_what_ran_what_was_rejected_and_what_is_waiting(root, ann, app, shop, pages_of):
    slug = shop(tools=BY_ORDER).slug
    ran, rejected, waiting = (root.start(slug, plan([{"order": order, "amount": 355}])) for order in (7, "7", " 7.0"))
    ran.submit("approve")
    rejected.submit({"action": "reject", "reason": "It cost 35.50."})
    waiting = root.start(slug, plan([{"order": 7.0, "amount": 20}]))
    waiting.rested()
    root.start(shop(tools=BY_ORDER).slug, plan([{"order": 7, "amount": 355}])).submit("approve")

    thread = app.start(slug, plan([{"order": 7, "amount": 355}]))
    assert earlier(thread.seen_by(ann)) == [(waiting.id, "waiting"), (rejected.id, "rejected"), (ran.id, "executed")]
    page = text_of(pages_of(ann), thread)
    assert "This ran 0 min ago, in another thread." in page
    assert "This was rejected: It cost 35.50." in page
    assert "for the same order but with other arguments: Refund 20 on order 7.0" in page
    assert earlier(thread) == []
    assert "This ran" not in text_of(pages_of(app), thread)


def test_the_one_that_ran_is_not_crowded_out(root, shop):
    slug = shop().slug
    ran = root.start(slug, plan([20]))
    ran.submit("approve")
    assert (ran.id, "executed") in earlier(root.start(slug, plan([20] * 12)))


def test_an_edited_call_is_found_by_what_was_proposed_and_by_what_ran(root, shop):
    slug = shop().slug
    edited = root.start(slug, plan([355]))
    edited.submit({"action": "approve", "edited_arguments": {"amount": 35.5}})
    thread = root.start(slug, plan([355, 35.5, 36]))
    assert [earlier(thread, position) for position in range(3)] == [[(edited.id, "executed")]] * 2 + [[]]


def test_calls_are_listed_for_90_days_and_bind_rules_for_one(console, root, shop):
    agent = shop(tools=BY_ORDER, rules=[SMALL])
    for order, days in ((1, 0.9), (2, 1.1), (3, 91)):
        thread = root.start(agent.slug, plan([{"order": order, "amount": 20}]))
        thread.wait_for_runs(2)
        backdate(console, thread, days)
    items = root.start(agent.slug, plan([{"order": order, "amount": 5} for order in (1, 2, 3)])).batch["items"]
    assert [(len(item["earlier_calls"]), bool(item["decision"])) for item in items] == [
        (1, False),
        (1, True),
        (0, True),
    ]


@pytest.mark.parametrize(
    ("action", "is_submitted", "binds"),
    [("approve", False, True), ("reject", False, True), ("reject", True, True), ("cancel", True, False)],
)
def test_a_persons_vote_binds_the_rules_from_when_it_is_cast(root, shop, action, is_submitted, binds):
    agent = shop(tools=BY_ORDER, rules=[SMALL])
    first = root.start(agent.slug, plan([{"order": 7, "amount": 355}]))
    first.vote(0, action)
    if is_submitted:
        first.submit()
    thread = root.start(agent.slug, plan([{"order": 7, "amount": 20}, {"order": 8, "amount": 99}]))
    assert (thread.batch["items"][0]["decision"] is None) == binds


def test_a_rules_rejection_binds_nothing(root, shop):
    agent = shop(tools=BY_ORDER, rules=[SMALL, {"name": "large", "then": "reject"}])
    for amount in (355, 20):
        root.start(agent.slug, plan([{"order": 7, "amount": amount}])).wait_for_runs(2)
    assert agent.amounts == [20]


def test_a_rule_approves_one_call_about_a_subject_in_a_batch(root, shop):
    slug = shop(tools=BY_ORDER, rules=[SMALL]).slug
    thread = root.start(slug, plan([{"order": 7, "amount": 20}, {"order": "7", "amount": 30}]))
    assert [bool(item["decision"]) for item in thread.batch["items"]] == [True, False]


def test_a_subject_that_is_declared_later_holds_for_earlier_calls(root, shop):
    agent = shop(rules=[SMALL])
    ran = root.start(agent.slug, plan([{"order": 7, "amount": 20}]))
    ran.wait_for_runs(2)
    agent.change(tools=BY_ORDER)
    assert earlier(root.start(agent.slug, plan([{"order": 7, "amount": 30}]))) == [(ran.id, "executed")]


def test_of_requests_that_race_a_rule_approves_one(console):
    with Program(console, tools={"deploy": {"subject": "target"}}, rules=[{"name": "all", "then": "approve"}]) as job:
        with ThreadPoolExecutor(8) as pool:
            asked = list(pool.map(lambda _: Asked.by(job.asker, job.slug, "web"), range(8)))
        assert sorted(each.shown["status"] for each in asked) == ["decided"] + ["waiting"] * 7


def test_of_threads_that_race_a_rule_approves_one(root, shop):
    agent = shop(tools=BY_ORDER, rules=[SMALL])
    agent.may_go_on.clear()
    threads = [root.start(agent.slug, plan([{"order": 7, "amount": amount}])) for amount in range(1, 7)]
    agent.may_go_on.set()
    eventually(lambda: sorted(thread.status for thread in threads) == ["idle"] + ["waiting"] * 5, "one to run")
    assert len(agent.ran) == 1


@pytest.mark.parametrize("elsewhere", [20, 355])
def test_a_confirmation_in_the_chat_gives_way_to_what_was_decided_while_it_waited(console, root, scripted, elsewhere):
    agent = Shop()
    rules = [SMALL, {"name": "own", "when": "args.amount == 100", "then": "requester"}]
    chat = Chat(console, scripted(always=agent).url, tools=BY_ORDER, rules=rules, hold_seconds=0)
    chat.run(plan([{"order": 7, "amount": 100}]))
    other = root.start(chat.slug, plan([{"order": 7, "amount": elsewhere}]))
    if elsewhere == 20:
        other.wait_for_runs(2)
    else:
        other.submit("reject")
    chat.run(resume=chat.answering({"approved": True}))
    assert 100 not in agent.amounts
    assert len(root.all(f"threads/?agent={chat.slug}&status=waiting")) == 1


def test_a_key_with_a_dot_does_not_stand_in_for_the_subject(root, shop):
    agent = shop(tools={"refund": {"subject": ["order.id"]}}, rules=[SMALL])
    root.start(agent.slug, plan([{"order": {"id": 7}, "amount": 1}])).wait_for_runs(2)
    assert root.start(agent.slug, plan([{"order": {"id": 7}, "order.id": 1, "amount": 1}])).status == "waiting"


def test_a_large_batch_of_repeats_finds_each_ones_latest(root, shop):
    slug = shop().slug
    threads = [root.start(slug, plan(range(1, 31))) for _ in range(8)]
    assert all(thread.rested() for thread in threads)
    assert {len(item["earlier_calls"]) for item in threads[0].batch["items"]} == {5}
