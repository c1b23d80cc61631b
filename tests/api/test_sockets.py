import json

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support.streams import asking_for, executing


def listen(console, client, path):
    headers = client.headers if client else {}
    return connect(f"ws://127.0.0.1:{console.port}/ws/v1/{path}/", additional_headers=headers, proxy=None)


def updates_until(socket, **wanted):
    seen = []
    while not (seen and wanted.items() <= seen[-1].items()):
        seen.append(json.loads(socket.recv(30)).get("thread", {}))
    return seen


def test_a_threads_socket_follows_votes_and_the_submit(console, play, ann):
    thread, _ = play(asking_for("a", "b"), executing("a", "b"))
    thread.rested()
    with listen(console, ann, f"threads/{thread.id}") as socket:
        assert json.loads(socket.recv(30)) == {"type": "ready"}
        thread.vote(0, "approve")
        updates_until(socket, undecided=1)
        thread.submit("approve", "approve")
        assert updates_until(socket, status="idle")[-1] == thread.now()


def test_the_inbox_carries_only_what_its_user_may_see(console, root, app, scripted):
    slug = root.register(scripted(always=asking_for("a")).url)
    with listen(console, app, "inbox") as socket:
        socket.recv(30)
        root.start(slug).rested()
        seen = updates_until(socket, id=app.start(slug).id, status="waiting")
    assert {thread["requester"] for thread in seen} == {"app"}


def test_strangers_and_other_requesters_are_refused(console, play, app):
    thread, _ = play(executing())
    for client, path in [(None, "inbox"), (app, f"threads/{thread.id}"), (app, "nowhere")]:
        with pytest.raises(InvalidStatus, match="403"), listen(console, client, path):
            pass
