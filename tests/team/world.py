"""The people and things that the rows of `rights.txt` name."""

import re
from functools import cached_property

from tests.support.agent import Plain
from tests.support.requests import Asked
from tests.support.streams import asking_for, executing
from tests.team.support import unique

# In every message and argument of the owner's threads. Whoever may not read them must never be sent it.
PRIVATE = "classified"


def reply(request):
    wish = next(message["content"] for message in reversed(request["messages"]) if message["role"] == "user")
    if "resume" in request:
        return Plain(401) if "stall" in wish else executing(PRIVATE)
    return asking_for(PRIVATE) if "ask" in wish else executing()


class World:
    def __init__(self, root, site, owner, agent, guests_agent, url, receiver_url):
        self._root, self._site, self._owner = root, site, owner
        self.agent, self.url, self.receiver_url = agent, url, receiver_url
        self.guests_agent = guests_agent  # its `requester_groups` name only the outsider's group
        self._lasting = set(vars(self)) | {"_lasting"}

    def fill(self, text):
        return re.sub(r"<(\w+)>", lambda name: str(getattr(self, name[1])), text)

    def renew(self):
        for name in vars(self).keys() - self._lasting:
            delattr(self, name)

    def _start(self, wish):
        return self._owner.start(self.agent, f"{PRIVATE} {wish}").seen_by(self._root)

    @cached_property
    def _waiting(self):
        thread = self._start("ask")
        thread.vote(0, "approve")
        return thread

    @cached_property
    def _blocked(self):
        thread = self._start("ask, then stall")
        thread.submit("approve")
        return thread

    @cached_property
    def _idle(self):
        return self._start("chat").rested()

    name = property(lambda self: unique("new"))
    idle = property(lambda self: self._idle["id"])
    external_id = property(lambda self: self._idle["external_id"])

    thread = property(lambda self: self._waiting.id)
    batch = cached_property(lambda self: self._waiting.batch["id"])
    version = cached_property(lambda self: self._waiting.batch["version"])
    item = cached_property(lambda self: self._waiting.batch["items"][0]["id"])
    call = cached_property(lambda self: self._waiting.rows("tool-calls")[0]["id"])
    run = cached_property(lambda self: self._waiting.rows("runs")[0]["id"])
    entry = cached_property(lambda self: self._waiting.rows("audit")[-1]["id"])

    blocked = property(lambda self: self._blocked.id)
    stalled = cached_property(lambda self: self._blocked.batch["id"])
    stalled_version = cached_property(lambda self: self._blocked.batch["version"])
    finding = cached_property(lambda self: self._blocked.rows("findings")[0]["id"])

    @cached_property
    def program(self):
        groups = self._root.get(f"agents/{self.agent}/")["reviewer_groups"]
        return self._root.ok("POST", "agents/", {"slug": self.name, "reviewer_groups": groups})["slug"]

    @cached_property
    def _approved(self):
        request = Asked.by(self._owner, self.program, PRIVATE)
        request.thread.seen_by(self._root).send("approve")
        return request

    request = property(lambda self: self._approved.id)
    approved_call = property(lambda self: self._approved.calls[0])

    @cached_property
    def permitted_call(self):
        self._approved.permit(0).raise_for_status()
        return self.approved_call

    spare_agent = cached_property(lambda self: self._root.register(self.url))
    token = cached_property(lambda self: self._root.ok("POST", "tokens/", {"user": "root", "name": "spare"})["id"])
    notification = cached_property(lambda self: self._root.ok("POST", f"receivers/{self.receiver}/test/")["id"])

    @cached_property
    def receiver(self):
        body = {"name": self.name, "url": self.receiver_url, "agents": [self.spare_agent]}
        return self._root.ok("POST", "receivers/", body)["id"]

    @cached_property
    def vote(self):
        votes = self._site.get("/admin/approvals/vote/", params={"item__id__exact": self.item})
        return re.search(r"/vote/([\w-]+)/change/", votes.text)[1]
