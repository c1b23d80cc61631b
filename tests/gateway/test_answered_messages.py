"""A message that the client's own history shows as answered is history. The console lacks it after a restore."""

import pytest

from tests.rules.support import SMALL, refunds
from tests.support.server import Console
from tests.support.shop import Shop, plan
from tests.support.streams import FINISHED, STARTED, answering, calling, proposes, says
from tests.support.waiting import eventually

from .chat import Chat, texts, user

REPLIES = [[{"id": "reply", "role": "assistant", "content": "Refunded."}], [calling("a"), answering("a")]]


@pytest.mark.slow
def test_after_a_restore_the_next_message_repeats_no_refund(tmp_path, scripted):
    shop = Shop()
    with Console(tmp_path) as console:
        agent = scripted(always=shop)
        url = agent.url
        known = Chat(console, url, rules=[SMALL])
        known.run("hello")
        later = Chat(console, url, rules=[SMALL])
        in_flight = Chat(console, url, rules=[SMALL])
        shop.may_go_on.clear()
        stream = in_flight.start(plan([50]))
        eventually(lambda: len(agent.requests) == 2, "the message")
        console.run("backup", backup := str(tmp_path / "backup"))
        shop.may_go_on.set()
        stream.result()
        for chat in (known, later):
            chat.run(plan([50]))
        console.kill()
        console.run("restore", backup, "--replace")
        console.start()
        in_flight.thread.rested()
        for chat in (known, later, in_flight):
            chat.run("Thanks.")
            assert plan([50]) in texts(chat.messages)
    assert shop.amounts == [50, 50, 50]


@pytest.mark.parametrize("reply", REPLIES, ids=["text", "calls"])
@pytest.mark.parametrize("is_known", [True, False])
def test_an_answered_message_starts_nothing_and_goes_out_as_history(chat_with, reply, is_known):
    shop = Shop()
    chat, agent = chat_with(always=shop, rules=[SMALL])
    if is_known:
        chat.run("hello")
    served = [*chat.messages, user(plan([50])), *reply]
    assert chat.post(messages=served).status_code == (200 if is_known else 409)
    assert len(agent.requests) == is_known
    chat.run(messages=[*served, user("Thanks.")])
    assert [each["role"] for each in agent.requests[-1]["messages"][-3:]] == ["user", "assistant", "user"]
    assert shop.ran == []


def test_a_reply_to_an_earlier_message_does_not_answer_one_that_was_typed_before_it_came(chat_with):
    chat, agent = chat_with([STARTED, *says("Hello."), FINISHED], [STARTED, FINISHED])
    chat.run("hello")
    first, reply = chat.messages
    chat.run(messages=[first, user("never mind"), reply])
    assert texts(agent.requests[1]["messages"]) == ["hello", "Hello.", "never mind"]


def test_a_clients_result_that_the_agent_has_already_acted_on_starts_nothing(chat_with):
    tools = [{"name": "chart", "description": ""}]
    chat, agent = chat_with([STARTED, *proposes("c", name="chart"), FINISHED], refunds(50), rules=[SMALL])
    chat.run("Draw a chart, and then refund 50.", tools=tools)
    chat.post(messages=[*chat.messages, answering("c", "drawn"), calling("z"), answering("z")], tools=tools)
    assert (chat.thread.status, len(agent.requests)) == ("idle", 1)
