import json

from websockets.sync.client import connect

from tests.support.streams import asking_for


def test_only_sockets_that_ask_are_counted_as_present_or_told_who_is(console, play, root, ann, bob):
    thread, _ = play(asking_for("a"))
    thread.rested()

    def listen(client, query):
        url = f"ws://127.0.0.1:{console.port}/ws/v1/threads/{thread.id}/{query}"
        return connect(url, additional_headers=client.headers, proxy=None)

    def heard(socket, until):
        messages = [json.loads(socket.recv(30))]
        while messages[-1] != until:
            messages.append(json.loads(socket.recv(30)))
        return {message["type"] for message in messages}

    with listen(root, "") as plain, listen(ann, "?presence=1") as hers:
        with listen(bob, "?presence=1"):
            heard(hers, {"type": "presence", "names": ["ann", "bob"]})
        heard(hers, {"type": "presence", "names": ["ann"]})
        plain.send("ping")
        assert "presence" not in heard(plain, {"type": "pong"})
