"""Keeping messages true while Slack is slow, down or limiting."""

import os
import threading
import time

import pytest

from tests.operations.rig import twin
from tests.support.agent import Plain
from tests.support.server import Console
from tests.support.shop import Shop, plan
from tests.support.slack import Slack, buttons_of, click_on, words_of
from tests.support.streams import asking_for
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def times(count, fault, method="chat.postMessage"):
    faults = [fault] * count
    return lambda called: faults.pop() if faults and called == method else None


def test_a_message_follows_the_browser_and_its_updates_are_merged(root, shop, slack):
    thread = root.start(shop().slug, plan(range(8)))
    slack.message()
    items = thread.batch["items"]
    began = time.monotonic()
    for item in items * 3:
        root.ok("PUT", f"items/{item['id']}/vote/", {"action": "approve", "reason": str(time.monotonic())})
    thread.submit()
    eventually(lambda: words_of(slack.message()).count("Status: executed") == 8, "the whole outcome")
    assert len(slack.sent("chat.update")) <= 2 * (time.monotonic() - began) + 1


@pytest.mark.parametrize("fault", [429, 503, "internal_error"])
def test_an_outage_loses_nothing_and_announces_nothing_that_is_over(root, shop, slack, fault):
    agent = shop()
    slack.fault = lambda method: fault
    over, waiting = (root.start(agent.slug, plan([amount])) for amount in (1, 2))
    over.submit("approve")
    eventually(lambda: any(each["error"] for each in root.all(f"notifications/?thread={over.id}")), "a failure")
    assert bool(root.get(agent.route)["failing_since"]) == (fault != 429)
    slack.fault = times(1, fault, "chat.update")
    slack.message('"amount": 2')
    waiting.submit("approve")
    slack.message("executed")
    assert len(slack.messages) == 1
    eventually(lambda: not root.get(agent.route)["failing_since"], "the notice to end")


def test_a_slack_that_hangs_holds_up_no_click_and_no_batch(root, shop, slack):
    agent = shop()
    root.start(agent.slug, plan([1]))
    message, may_answer = slack.message(), threading.Event()
    slack.fault = lambda method: may_answer.wait(60) and None
    for _ in range(12):
        slack.click(message, "Approve", "STRANGER")
    slack.click(message, "Approve", "ANN")
    root.start(agent.slug, plan([2])).submit("approve")
    eventually(lambda: sorted(agent.amounts) == [1, 2], "both to run", 9)
    may_answer.set()
    slack.message("executed", position=0)


def test_a_message_that_was_posted_twice_is_safe_to_click_in_both_places(root, shop, slack):
    agent = shop()
    slack.fault = times(1, "lost")
    root.start(agent.slug, plan([5]))
    twins = [slack.message(position=position) for position in (1, 0)]
    for message, member in zip(twins, ("ANN", "BOB"), strict=True):
        slack.click(message, "Approve", member)
    assert [buttons_of(slack.message("executed", position), "Approve") for position in (0, 1)] == [[], []]
    assert agent.amounts == [5]


def test_erasing_a_thread_blanks_its_messages_even_if_the_receiver_is_disabled(console, root, shop, slack):
    agent = shop()
    thread = root.start(agent.slug, plan([{"name": "Ann Lee"}], [{"name": "Ann Lee", "again": True}]))
    slack.message("Ann Lee")
    thread.submit("approve")
    second = slack.message("again", position=1)
    root.ok("PATCH", agent.route, {"enabled": False})
    assert "no longer takes decisions" in slack.refusal(second, "Approve", "ANN")
    thread.submit("reject")
    console.run("erase", "--thread", thread.id)
    assert [words_of(slack.message("erased", position)) for position in (0, 1)] == ["This was erased."] * 2


def test_a_new_mask_reaches_a_message_that_is_posted_already(root, shop, slack):
    agent = shop()
    root.start(agent.slug, plan([{"iban": "XX00123456789012"}]))
    slack.message("XX00")
    root.ok("PATCH", f"agents/{agent.slug}/", {"tools": {"refund": {"mask": ["iban"]}}})
    assert "XX00" not in words_of(slack.message("[masked"))


def test_trouble_is_told_beneath_the_batchs_message(root, shop, slack):
    thread = root.start(shop(asking_for("a"), Plain(401)).slug)
    first = slack.message()
    thread.submit("approve")
    assert slack.message("needs attention", position=1)["thread_ts"] == first["ts"]
    assert "Status: not run" in words_of(slack.message("needs attention", position=0))


def test_a_wrong_channel_is_named_with_its_remedy(root, shop, slack):
    agent = shop(receiver={"channel": " https://acme.slack.com/archives/C0123ABC "})
    assert root.get(agent.route)["channel"] == "C0123ABC"
    slack.fault = times(1, "not_in_channel")
    root.ok("POST", f"{agent.route}test/")
    assert "Invite the app" in eventually(lambda: root.get(agent.route)["last_error"])
    assert root.refusal("PATCH", agent.route, {"channel": "two words"}) == (400, "invalid")
    assert root.refusal("PATCH", agent.route, {"url": "https://x.test/"}) == (400, "invalid")


def test_an_admin_sees_whether_the_connection_is_up_and_it_comes_back(console, root, shop, slack):
    agent = shop()
    eventually(lambda: root.get(agent.route)["connected"], "the connection")
    slack.fault = lambda method: "invalid_auth"
    slack.sockets[0].close()
    eventually(lambda: "Check CONSOLE_SLACK_APP_TOKEN" in console.log.read_text(), "the cause", 60)
    console.shell("SlackConnection.objects.update(up_at=None)")
    assert "approval_console_slack_connected 0.0" in root.http.get(f"{console.url}/metrics").text
    slack.reset()
    eventually(lambda: root.get(agent.route)["connected"], "the connection", 60)
    assert "xapp-mock" not in console.log.read_text()


def test_slack_needs_both_tokens_in_their_places(tmp_path, shared_console):
    body = {"name": "desk", "kind": "slack", "channel": "C1"}
    assert shared_console.admin.refusal("POST", "receivers/", body) == (400, "slack_not_set_up")
    swapped = Console(tmp_path, CONSOLE_SLACK_BOT_TOKEN="xapp-1", CONSOLE_SLACK_APP_TOKEN="xoxb-1")
    with pytest.raises(AssertionError, match="CONSOLE_SLACK_BOT_TOKEN must be the app's bot token"):
        swapped.run("check")
    swapped.__exit__()


@pytest.mark.skipif(not os.environ.get("TEST_DATABASE_URL"), reason="needs TEST_DATABASE_URL")
def test_with_two_processes_a_batch_is_one_message_and_each_click_counts_once(tmp_path, scripted):
    with Slack() as slack, Console(tmp_path, **slack.settings) as first, twin(first):
        root, agent = first.admin, Shop()
        first.run("linkslack", "root", "T1", "ROOT")
        root.ok("POST", "receivers/", {"name": "desk", "kind": "slack", "channel": "C1"})
        slug = root.register(scripted(always=agent).url)
        threads = [root.start(slug, plan([number])) for number in range(6)]
        slack.message(position=5)
        eventually(lambda: len(slack.sockets) == 2, "both sockets")
        for message in list(slack.messages.values()):
            for position in (0, 1):
                slack.deliver(click_on(buttons_of(message, "Approve")[0], message["ts"], "ROOT"), position=position)
        for position in range(6):
            slack.message("executed", position)
        assert (sorted(agent.amounts), len(slack.messages)) == (list(range(6)), 6)
        assert [len(root.all(f"audit/?thread={each.id}&action=item.voted")) for each in threads] == [1] * 6


def test_posts_that_get_no_answer_leave_at_most_two_copies_of_the_arguments(root, shop, slack):
    slack.fault = times(4, "lost")
    root.start(shop().slug, plan([4711]))
    slack.message("4711", position=4)
    assert ["4711" in words_of(each) for each in slack.messages.values()] == [True, True, False, False, True]


def test_an_erased_message_that_slack_will_not_change_is_deleted_without_delay(root, shop, slack):
    agent = shop()
    thread = root.start(agent.slug, plan([5]))
    message = slack.message()
    slack.fault = lambda method: "edit_window_closed" if method == "chat.update" else None
    thread.submit("approve")
    eventually(lambda: any(each["attempts"] > 2 for each in root.all(f"notifications/?thread={thread.id}")), "retries")
    root.ok("POST", f"threads/{thread.id}/erase/")
    assert eventually(lambda: slack.sent("chat.delete"), "the deletion", 20)[0]["ts"] == message["ts"]


def test_a_message_that_keeps_failing_holds_up_no_other(root, shop, slack):
    agent = shop()
    first = root.start(agent.slug, plan([1]))
    slack.message()
    slack.fault = lambda method: "internal_error" if method == "chat.update" else None
    first.submit("approve")
    eventually(lambda: root.get(agent.route)["failing_since"], "a failure")
    root.start(agent.slug, plan([4711]))
    assert slack.message("4711", position=1)
