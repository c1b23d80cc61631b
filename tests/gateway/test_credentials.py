"""A client's credential ends with its turn, and the console's own never reaches the agent."""

import base64
import json

import httpx
import pytest

from tests.support.agent import Plain
from tests.support.client import codes
from tests.support.streams import asking_for, executing

OPTIONS = {
    "forwardedProps": {"user": "ann"},
    "context": [{"description": "plan", "value": "gold"}],
    "tools": [{"name": "chart", "description": ""}],
}


def sent(agent):
    """For each request: the forwarded header, and whether the client's options came with it."""
    return [
        (headers.get("x-user"), {bool(request[name]) for name in OPTIONS} == {True})
        for headers, request in zip(agent.headers, agent.requests, strict=True)
    ]


def stored_headers(console, chat):
    return console.shell(f"print(Turn.objects.get(thread={chat.thread.id!r}).sealed_headers)")


def test_they_go_with_the_turns_resume_and_recovery_and_are_then_deleted(chat_with, console):
    chat, agent = chat_with(asking_for("a"), Plain(401), executing("a"), forward_headers=["X-User"], hold_seconds=0)
    chat.headers["X-User"] = "secret"
    chat.run("go", **OPTIONS)
    chat.thread.submit("approve")
    assert stored_headers(console, chat)
    chat.thread.recover()
    chat.run()
    assert (sent(agent), stored_headers(console, chat)) == ([("secret", True)] * 3, "")


def test_a_message_is_not_sent_again_without_them(chat_with, root):
    chat, _ = chat_with(Plain(401), forward_headers=["X-User"])
    chat.headers["X-User"] = "secret"
    chat.run("go")
    assert root.refusal("POST", f"threads/{chat.thread.id}/retry/") == (409, "nothing_to_retry")


def test_a_reviewers_turn_has_none_of_them_even_if_the_client_follows_it(chat_with, ann):
    chat, agent = chat_with(executing(), asking_for("a"), executing("a"), forward_headers=["X-User"], hold_seconds=0)
    chat.headers["X-User"] = "secret"
    chat.run("go", **OPTIONS)
    chat.thread.seen_by(ann).say("a reviewer writes")
    chat.run(**OPTIONS)
    chat.thread.submit("approve")
    assert sent(agent) == [("secret", True), (None, False), (None, False)]
    assert [agent.requests[2][name] for name in OPTIONS] == [{}, [], []]


def test_a_header_that_is_no_longer_listed_is_no_longer_sent(chat_with, root):
    chat, agent = chat_with(asking_for("a"), executing("a"), forward_headers=["X-User", "X-Plan"], hold_seconds=0)
    chat.headers |= {"X-User": "secret", "X-Plan": "gold"}
    chat.run("go")
    root.ok("PATCH", f"agents/{chat.slug}/", {"forward_headers": ["X-Plan"]})
    chat.thread.submit("approve")
    assert (agent.headers[1].get("x-user"), agent.headers[1]["x-plan"]) == (None, "gold")


def spelled(pattern, text):
    return "".join(pattern.format(ord(letter)) for letter in text)


def basic(token):
    return "Basic " + base64.b64encode(f"app:{token}".encode()).decode()


BODIES = {
    "UTF-16": lambda body, token: body.encode("utf-16"),
    "UTF-32": lambda body, token: body.encode("utf-32-be"),
    "JSON escapes": lambda body, token: body.replace(token, spelled("\\u{:04X}", token)),
    "JSON inside JSON": lambda body, token: body.replace(token, spelled("\\\\u{:04x}", token)),
    "a URL's escapes": lambda body, token: body.replace(token, spelled("%{:02X}", token)),
    "HTML's escapes": lambda body, token: body.replace(token, spelled("&#{};", token)),
    "Base64": lambda body, token: body.replace(token, basic(token)),
    "without its id": lambda body, token: body.replace(token, token.partition(".")[2]),
}


@pytest.mark.parametrize("spell", BODIES.values(), ids=BODIES)
def test_a_body_that_holds_the_consoles_token_is_refused_however_it_is_spelled(chat_with, app, spell):
    chat, agent = chat_with()
    body = spell(json.dumps(chat.body(forwardedProps={"auth": app.token})), app.token)
    reply = httpx.post(chat.endpoint, content=body, headers=chat.headers, trust_env=False)
    assert (reply.status_code, codes(reply), agent.requests) == (400, ["token_in_body"], [])


def test_nor_is_a_header_that_holds_it_encoded_forwarded(chat_with, app):
    chat, agent = chat_with(executing(), forward_headers=["X-Auth"])
    chat.headers["X-Auth"] = basic(app.token)
    chat.run("go")
    assert "x-auth" not in agent.headers[0]
