"""Seeded threads with secrets planted in arguments, results, edits and answers. Nobody is shown any part of one."""

import contextlib
import json
import os
import re
import threading
from itertools import pairwise
from random import Random

import pytest

from tests.support.streams import EDITABLE, FINISHED, STARTED, approval, paused, question, reports, run_error
from tests.support.waiting import eventually
from tests.team.support import listen

SEEDS = int(os.environ.get("TEST_SEEDS", "6"))
KEYS = ("password", "apiKey", "X-Auth-Token", "client_secret", "PRIVATE_KEY", "Authorization")
FILLERS = ('"', "\\", "\n", "/", " ", "é", "😀", "<&>", "'", "{", "%", "-")
ADMIN_PAGES = ("thread", "batch", "item", "vote", "note", "toolcall", "finding", "auditentry")


class Plot:
    """Each secret is made of markers, which read the same in any spelling."""

    def __init__(self, seed):
        self.random, self.markers = Random(seed), []
        self.key = self.random.choice(KEYS)
        self.argument, self.account, self.result, self.edit, self.answer = (self._secret(3) for _ in range(5))
        self.short = self._secret(1)
        self.arguments = {
            "service": "mail",
            "settings": [{self.key: self.argument}],
            "customer": {"iban": self.account},
            "passcode": self.short,
        }
        self.halfway = threading.Event()

    def _secret(self, length):
        markers = [f"q{self.random.getrandbits(32):08x}" for _ in range(length)]
        self.markers += markers
        return "".join(marker + self.random.choice(FILLERS) for marker in markers[:-1]) + markers[-1]

    def spelled(self, value):
        text = json.dumps(value, ensure_ascii=self.random.random() < 0.5)
        return text.replace("/", "\\/") if self.random.random() < 0.5 else text

    def quoted(self, secret):
        return self.random.choice([secret, self.spelled(secret), self.spelled(self.spelled({"it": secret}))])

    def _chunks(self, text):
        cuts = sorted({0, len(text), *(self.random.randrange(len(text)) for _ in range(8))})
        return [text[start:end] for start, end in pairwise(cuts)]

    def says(self, text, *, ends=True):
        ids = {"messageId": f"m{self.random.random()}"}
        pieces = [{"type": "TEXT_MESSAGE_CONTENT", "delta": piece} | ids for piece in self._chunks(text)]
        return [
            {"type": "TEXT_MESSAGE_START", "role": "assistant"} | ids,
            *pieces,
            *[{"type": "TEXT_MESSAGE_END"} | ids] * ends,
        ]

    def asking(self):
        text = self.spelled(self.arguments)
        inside_the_secret = text.index(self.markers[1]) + 9
        ids = {"toolCallId": "call-a"}
        first, second = (
            [{"type": "TOOL_CALL_ARGS", "delta": piece} | ids for piece in self._chunks(half)]
            for half in (text[:inside_the_secret], text[inside_the_secret:])
        )
        copies = {"message": f"Run rotate with {self.arguments}?", "metadata": {"call": {"arguments": text}}}
        return [
            *(STARTED, {"type": "TOOL_CALL_START", "toolCallName": "rotate"} | ids),
            *(*first, self.halfway, *second, {"type": "TOOL_CALL_END"} | ids),
            *self.says(f"I will set it to {self.quoted(self.argument)}, for {self.quoted(self.account)}."),
            paused(approval("a", responseSchema=EDITABLE, **copies), question({"type": "object"})),
        ]

    def ending(self):
        result = self.spelled({"note": "x" * self.random.randrange(150, 200), "token": self.result, "was": self.edit})
        content = self.random.choice([result, [{"type": "text", "text": result}], self.spelled({"body": result})])
        told = [reports("a", content), *self.says(f"Now {self.quoted(self.result)} and {self.quoted(self.answer)}.")]
        return self.random.choice(
            [
                [STARTED, *told, FINISHED],
                [STARTED, *told, run_error(f"{self.quoted(self.result)} was refused")],
                [STARTED, *told, *self.says(f"Once more: {self.result[:-3]}", ends=False)],
            ]
        )

    def found_in(self, text):
        return [marker for marker in self.markers if marker in text]


def everything_shown(client, pages, thread, slug):
    """Give each place's name and text. Admins may read raw events, so theirs are left out."""
    is_admin = client.name == "root"
    rows = {name: thread.rows(name) for name in ("batches", "tool-calls", "runs")}
    routes = [f"{name}/?thread={thread.id}" for name in ("batches", "tool-calls", "findings", "runs", "audit")]
    routes += [f"audit/export/?thread={thread.id}&type={kind}" for kind in ("csv", "jsonl")]
    routes += [f"threads/?agent={slug}", f"threads/{thread.id}/messages/", f"agents/{slug}/", "insights/"]
    routes += [f"items/{item['id']}/" for batch in rows["batches"] for item in batch["items"]]
    paths = [f"/?view={view}&agent={slug}" for view in ("waiting", "history", "attention")]
    paths += [f"/threads/{thread.id}/", f"/audit/?thread={thread.id}", f"/audit/?thread={thread.id}&calls=true"]
    paths += [f"/agents/{slug}/"]
    if is_admin:
        paths += [f"/agents/{slug}/tool/?tool=rotate", f"/agents/{slug}/rules/?tool=rotate"]
        paths += [f"/agents/{slug}/rules/?item={batch['items'][0]['id']}" for batch in rows["batches"]]
        for model in ADMIN_PAGES:
            listed = pages.get(f"/admin/approvals/{model}/").text
            paths += re.findall(rf"/admin/approvals/{model}/[\w-]+/change/", listed)[:3]
    else:
        routes += [f"threads/{thread.id}/events/", *(f"batches/{batch['id']}/recovery/" for batch in rows["batches"])]
        routes += [f"runs/{run['id']}/{part}" for run in rows["runs"] for part in ("", "events/")]
        paths += [f"/threads/{thread.id}/runs/1/{part}" for part in ("", "download/")]
        paths += [f"/threads/{thread.id}/events/?show=1,2,3,4,5,6,7,8,9,10,11,12"]
    for place, reply in [(each, client.http.get(each)) for each in routes] + [
        (each, pages.get(each)) for each in paths
    ]:
        assert reply.status_code < 500, place
        yield f"{client.name}: {place}", reply.text


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_part_of_a_secret_is_shown_and_the_agent_gets_it_whole(
    console, root, ann, app, scripted, receiver, pages_of, seed
):
    plot = Plot(seed)
    agent = scripted(plot.asking(), plot.ending())
    slug = root.register(agent.url, tools={"rotate": {"mask": ["customer.iban"], "title": "Set {settings} {passcode}"}})
    inbox = receiver(slug, events=["batch.opened", "batch.settled", "attention.needed"])
    readers = (app, ann, console.client("audrey", "auditor"), root)

    def leaks(readers=readers):
        shown = [each for reader in readers for each in everything_shown(reader, pages_of(reader), thread, slug)]
        return {place: found for place, text in shown if (found := plot.found_in(text))}

    padding = "word " * plot.random.randrange(24)
    thread = app.start(slug, f"Rotate it {padding}to {plot.account}" if seed % 2 else "Rotate it").seen_by(ann)
    eventually(lambda: "masked" in str(thread.rows("tool-calls")), "the first half of the arguments")
    if not seed % 2:  # A secret in the message is not known yet.
        assert leaks([ann]) == {}
    plot.halfway.set()
    batch = thread.batch

    with listen(console, "inbox", ann.headers) as socket:
        ann.ok("POST", f"batches/{batch['id']}/notes/", {"text": f"Is {plot.argument} right?"})
        edit = {**batch["items"][0]["arguments"], "new_password": plot.edit}
        thread.vote(0, "approve", edited_arguments=edit, reason=f"It is {plot.argument}")
        thread.vote(1, "respond", payload={"secret": plot.answer})
        assert leaks() == {}
        thread.submit()
        heard = []
        with contextlib.suppress(TimeoutError):
            while True:
                heard.append(socket.recv(0.2))
    assert leaks() == {}

    assert len(heard) > 1
    assert plot.found_in(f"{heard} {[each.body for each in inbox.first(2)]} {console.log.read_text()}") == []
    assert plot.found_in(console.shell(f"print(list(AuditEntry.objects.filter(thread='{thread.id}').values()))")) == []
    for marker in plot.markers:
        assert thread.id not in pages_of(ann).get("/", params={"view": "history", "q": marker}).text
    approved, answered = (entry["payload"] for entry in agent.requests[1]["resume"])
    assert approved["editedArgs"] == {**plot.arguments, "new_password": plot.edit}
    assert answered == {"secret": plot.answer}
    assert "[masked" not in json.dumps(agent.requests)
