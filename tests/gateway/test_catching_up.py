"""Clients that wait long, leave, come back and repeat themselves."""

import os
import socket
import threading
from urllib.parse import urlsplit

import psycopg
import pytest

from approvals.core.values import dumps
from tests.support.server import Console
from tests.support.streams import FINISHED, STARTED, asking_for, executing, proposes, reports, says, snapshot

from .chat import REVIEW, Chat, results, texts, user
from .protocol import of_type

CONSENT = {"type": "CUSTOM", "name": "oauth_consent_request", "value": "/consent"}
AGREES = [STARTED, FINISHED]


def test_after_the_hold_an_interrupt_ends_the_run_and_answering_it_decides_nothing(chat_with):
    early = CONSENT | {"value": "/seen"}
    chat, agent = chat_with(
        [STARTED, early, *asking_for("a")[1:]], [STARTED, CONSENT, reports("a"), FINISHED], hold_seconds=0
    )
    chat.run("go")
    (interrupt,) = chat.interrupts
    assert (interrupt["reason"], interrupt["metadata"]["approval_console"]["batch"]) == (
        REVIEW,
        chat.thread.batch["id"],
    )
    for status in ("resolved", "cancelled"):
        chat.run(resume=[{"interruptId": interrupt["id"], "status": status, "payload": {"approved": True}}])
        assert (chat.interrupts, chat.thread.status, len(agent.requests)) == ([interrupt], "waiting", 1)
    chat.thread.submit("approve")
    events = chat.run()
    assert (chat.interrupts, results(chat.messages)) == ([], [("call-a", "deployed a")])
    assert of_type(events, "CUSTOM") == [CONSENT]


def test_a_client_that_keeps_waiting_gets_the_result_as_it_comes(chat_with, root):
    chat, _ = chat_with(asking_for("a"), executing("a"), hold_seconds=1)
    chat.run("go")
    root.ok("PATCH", f"agents/{chat.thread.now()['agent']}/", {"hold_seconds": 600})
    stream = chat.start().held()
    chat.thread.submit("approve")
    assert [event["type"] for event in stream.result() if "toolCallId" in event] == ["TOOL_CALL_RESULT"]


def test_a_client_that_reconnects_in_mid_sentence_and_mid_call_gets_the_rest(chat_with):
    going_on = threading.Event()
    start, word, end = says("Hel")
    opening, arguments, closing = proposes("a")
    rest = [word | {"delta": "lo"}, end, closing, reports("a"), FINISHED]
    chat, agent = chat_with([STARTED, start, word, opening, arguments, going_on, *rest])
    chat.leave("go", after="TOOL_CALL_ARGS")
    stream = chat.start().wait_for("TOOL_CALL_ARGS")
    going_on.set()
    events = stream.result()
    assert texts(of_type(events, "MESSAGES_SNAPSHOT")[0]["messages"]) == ["go", "Hel"]
    assert of_type(events, "TEXT_MESSAGE_CONTENT", "TOOL_CALL_ARGS") == [arguments, rest[0]]
    assert (texts(chat.messages), results(chat.messages)) == (["go", "Hello"], [("call-a", "deployed a")])
    assert len(agent.requests) == 1


def test_the_same_first_request_many_times_at_once_starts_one_turn(chat_with):
    chat, agent = chat_with(asking_for("a"), executing("a"))
    streams = [chat.start(messages=[user("go", "u1")], runId="same") for _ in range(6)]
    for stream in streams:
        stream.held()
    chat.thread.submit("approve")
    for stream in streams:
        stream.result()
        assert results(chat.messages) == [("call-a", "deployed a")]
    assert len(agent.requests) == 2


def test_a_new_message_is_refused_while_the_thread_is_busy_and_taken_afterwards(chat_with):
    going_on = threading.Event()
    chat, agent = chat_with([STARTED, going_on, *asking_for("a")[1:]], executing("a"), AGREES)
    chat.leave("go", after="RUN_STARTED")
    both = [*chat.messages, user("and then")]
    assert chat.refusal(messages=both) == (409, "thread_busy")
    going_on.set()
    assert chat.thread.status == "waiting"
    assert chat.refusal(messages=both) == (409, "thread_busy")
    chat.thread.submit("approve")
    chat.run(messages=both)
    assert texts(agent.requests[2]["messages"]) == ["go", "and then"]


def test_a_repeat_is_recognised_after_the_agent_gave_the_message_another_id(chat_with):
    chat, agent = chat_with([STARTED, snapshot(user("go", "agents-id")), FINISHED], AGREES)
    chat.run(messages=[user("go", "u1")])
    chat.run(messages=[user("go", "u1")])
    assert len(agent.requests) == 1
    chat.run("more")
    assert texts(agent.requests[1]["messages"]) == ["go", "more"]


OK = {"id": "ok", "role": "assistant", "content": "OK."}


@pytest.mark.parametrize(
    ("second", "said"),
    [
        pytest.param([user("yes", "u2")], "yes", id="only the newest message, in the same words"),
        pytest.param([user("no", "u1")], "no", id="the same id for other words"),
        pytest.param([user("yes", "u1"), OK, user("yes", "u1")], "yes", id="the same id and words, further down"),
        pytest.param([user("yes", "new"), OK, user("no", "newer")], "no", id="new ids for the whole history"),
        pytest.param([user("Yes.", "u1"), OK, user("no", "u2")], "no", id="old text tidied"),
    ],
)
def test_exactly_the_new_message_is_taken_and_only_once(chat_with, second, said):
    chat, agent = chat_with([STARTED, *says("OK.", "ok"), FINISHED], always=AGREES)
    chat.run(messages=[user("yes", "u1")])
    chat.run(messages=second)
    chat.run()
    chat.post(messages=second)
    assert [texts(request["messages"]) for request in agent.requests[1:]] == [["yes", "OK.", said]]
    assert len({message["id"] for message in agent.requests[1]["messages"]}) == 3


def test_a_message_written_in_the_console_reaches_the_client_and_is_not_sent_back(chat_with):
    chat, agent = chat_with(always=AGREES)
    chat.run("first")
    chat.thread.say("from a reviewer")
    chat.run()
    chat.run("last")
    assert texts(agent.requests[2]["messages"]) == ["first", "from a reviewer", "last"]
    assert [(each["role"], each["content"]) for each in chat.messages] == [
        ("user", "first"),
        ("assistant", "[Approval Console] A reviewer wrote: from a reviewer"),
        ("user", "last"),
    ]


def test_catching_up_needs_no_raw_events(chat_with, console):
    chat, _ = chat_with([STARTED, *says("Hello."), *asking_for("a")[1:]], executing("a"), hold_seconds=0)
    chat.run("go")
    chat.thread.submit("approve")
    rows = f"objects.filter(thread={chat.thread.id!r})"
    console.shell(f"Event.{rows}.delete(); Run.{rows}.update(plain_request=None, packed_request=None)")
    assert chat.run()[-1]["outcome"] == {"type": "success"}
    assert (texts(chat.messages), results(chat.messages)) == (["go", "Hello."], [("call-a", "deployed a")])


def test_a_client_that_reads_nothing_does_not_hold_up_the_run(chat_with):
    bulk = [{"type": "CUSTOM", "name": "bulk", "value": "x" * 100_000}] * 100
    chat, _ = chat_with([STARTED, *bulk, *asking_for("a")[1:]])
    address, body = urlsplit(chat.endpoint), dumps(chat.body(messages=[user("go")]))
    head = f"Host: {address.netloc}\r\nAuthorization: {chat.headers['Authorization']}\r\nContent-Length: {len(body)}"
    with socket.create_connection((address.hostname, address.port)) as silent:
        silent.sendall(f"POST {address.path} HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
        assert chat.thread.status == "waiting"


def test_a_token_that_is_revoked_during_the_hold_hears_no_more(chat_with, console):
    chat, _ = chat_with(asking_for("a"), executing("a"))
    chat.headers = console.client("departing-app", "requester").headers
    stream = chat.start("go").held()
    console.shell("Token.objects.filter(user__username='departing-app').update(revoked=True)")
    chat.thread.submit("approve")
    assert stream.ended()[-1]["code"] == "approval_console:signed_out"
    assert "deployed a" not in "".join(stream.lines)


@pytest.mark.slow
def test_a_console_that_stops_lets_a_held_client_catch_up_after_the_restart(tmp_path, scripted):
    with Console(tmp_path) as console:
        chat = Chat(console, scripted(asking_for("a"), executing("a")).url)
        stream = chat.start("go").held()
        console.process.terminate()
        assert stream.result()[-1]["outcome"]["type"] == "interrupt"
        console.process.wait(60)
        console.start()
        stream = chat.start().held()
        chat.thread.submit("approve")
        stream.result()
        assert results(chat.messages) == [("call-a", "deployed a")]


@pytest.mark.skipif(not os.environ.get("TEST_DATABASE_URL"), reason="needs PostgreSQL")
@pytest.mark.slow
def test_held_clients_keep_no_database_connection(tmp_path, scripted):
    with Console(tmp_path, CONSOLE_DATABASE_POOL=6) as console:
        agent = scripted(always=lambda request: executing("a") if "resume" in request else asking_for("a"))
        chats = [Chat(console, agent.url) for _ in range(20)]
        streams = [chat.start("go").held() for chat in chats]
        with psycopg.connect(console.env["DATABASE_URL"], autocommit=True) as database:
            others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
            assert database.execute(f"SELECT count(*) {others} AND backend_type = 'client backend'").fetchone()[0] <= 8
        for chat, stream in zip(chats, streams, strict=True):
            chat.thread.submit("approve")
            stream.result()
            assert results(chat.messages) == [("call-a", "deployed a")]
