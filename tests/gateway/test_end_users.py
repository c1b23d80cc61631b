"""Whom an application acts for."""

import uuid
from urllib.parse import quote

import pytest

from tests.support.client import Conversation
from tests.support.streams import asking_for, obedient

from .chat import END_USER, Chat


def test_a_thread_is_its_end_users_alone(chat_with):
    chat, _ = chat_with(always=obedient, end_user="Ann", hold_seconds=0)
    chat.run("a")
    for other in ("Bob", "ann", ""):
        chat.headers[END_USER] = other
        assert chat.refusal() == (404, "not_found")
    del chat.headers[END_USER]
    assert chat.refusal() == (404, "not_found")
    assert chat.thread.now()["on_behalf_of"] == "Ann"


def test_a_thread_that_was_begun_for_nobody_is_no_end_users(chat_with):
    chat, _ = chat_with(always=obedient, hold_seconds=0)
    chat.run("a")
    chat.headers[END_USER] = "Ann"
    assert (chat.refusal(), chat.thread.now()["on_behalf_of"]) == ((404, "not_found"), None)


@pytest.mark.parametrize("sent", ["Zo%C3%AB%20Lee", "Zoë Lee".encode(), "Zoe%CC%88%C2%A0Lee%20"])
def test_a_name_reads_the_same_however_it_is_encoded(chat_with, sent):
    chat, _ = chat_with(always=obedient, end_user=sent, hold_seconds=0)
    chat.run("a")
    assert chat.thread.now()["on_behalf_of"] == "Zoë Lee"


@pytest.mark.parametrize("sent", [b"Zo\xeb", "a%00b", "ann%E2%80%AE", "x" * 255, "rule:small"])
def test_a_name_that_could_mislead_is_refused(chat_with, sent):
    chat, agent = chat_with(end_user=sent)
    assert (chat.post().json()["errors"][0]["attr"], agent.requests) == (END_USER, [])


@pytest.mark.parametrize("field", ["username", "email"])
def test_the_end_user_cannot_approve_as_a_reviewer(console, root, bob, scripted, field):
    name = f"åse{uuid.uuid4().hex[:8]}"
    reviewer, known_as = console.client(name, "reviewer"), name if field == "username" else f"{name}@example.com"
    console.shell(f"User.objects.filter(username={name!r}).update(email={name + '@example.com'!r})")
    chat = Chat(
        console, scripted(always=obedient).url, quote(known_as.upper()), hold_seconds=0, allow_self_approval=False
    )
    chat.run("a")
    assert reviewer.refusal(*chat.thread.submission("approve")) == (403, "self_approval")
    chat.thread.seen_by(bob).submit("approve")
    assert chat.thread.chips == [("a", "executed")]


def test_rest_names_the_end_user_and_the_trail_keeps_that(root, app, ann, scripted):
    slug, name = root.register(scripted(asking_for("a")).url, allow_self_approval=False), "ANN"
    thread = Conversation(app, app.ok("POST", "threads/", {"agent": slug, "message": "go", "on_behalf_of": name})["id"])
    assert ann.refusal(*thread.submission("approve")) == (403, "self_approval")
    assert [each["id"] for each in app.all(f"threads/?agent={slug}&on_behalf_of={name}")] == [thread.id]
    (entry,) = app.all(f"audit/?thread={thread.id}&action=thread.started")
    assert (entry["actor"], entry["data"]["on_behalf_of"]) == ("app", name)
