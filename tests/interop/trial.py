"""A thread with a real agent, whose chips are held against what the agent really executed."""

from itertools import zip_longest

from tests.support.client import Conversation, target

REFUSED = {"reject": "rejected", "cancel": "cancelled"}


def respond(payload):
    return {"action": "respond", "payload": payload}


def edit(**arguments):
    return {"action": "approve", "edited_arguments": arguments}


def reject(reason):
    return {"action": "reject", "reason": reason}


class Trial(Conversation):
    def __init__(self, client, host, path, targets, through=None, **settings):
        self.host, self.url, self.ran = host, host.url + path, host.watch()
        self.agent = client.register(through or self.url, **settings)
        super().__init__(client, client.start(self.agent, f"deploy {targets}").id)
        self.rested()

    def point_at(self, url):
        self.client.ok("PATCH", f"agents/{self.agent}/", {"url": url})

    @property
    def stall(self):
        """Why the thread is blocked, and the recovery on offer."""
        batch = self.batch
        return batch["stall"], batch["recovery"] and batch["recovery"]["action"]

    @property
    def warnings(self):
        self.rested()
        return {finding["code"] for finding in self.rows("findings") if finding["level"] == "warning"}

    @property
    def requests(self):
        self.rested()
        return [self.client.get(f"runs/{run['id']}/")["request"] for run in self.rows("runs")]

    def assert_truthful(self):
        """The `executed` chips are exactly what ran. No helper call is a chip.

        An agent that reports only after its last pause has, until then, run its `unconfirmed` calls too.
        """
        reports_late = self.status == "waiting" and self.batch["dialect"] in ("mastra", "ag2")
        ran = ("executed", "unconfirmed") if reports_late else ("executed",)
        calls = self.rows("tool-calls")
        assert {call["name"] for call in calls} <= {"deploy", "lookup", "agent-worker", "worker"}
        deployed = [target(call) for call in calls if call["name"] == "deploy" and call["status"] in ran]
        assert sorted(deployed) == self.ran()

    def see_through(self, *votes):
        """Cast a vote on each call, on as many batches as that takes, and take each recovery. Returns how many.

        The votes are in the order of the last message's targets, which need not be the order in which the agent asks.
        """
        said = [
            message["content"]
            for message in self.client.all(f"threads/{self.id}/messages/")
            if message["origin"] == "user"
        ]
        targets = [word.split(":")[0] for word in said[-1].split()[1:] if not word.startswith("?")]
        votes, recoveries = list(zip_longest(targets[: len(votes)], votes)), 0
        while (status := self.status) != "idle":
            self.assert_truthful()
            if status == "blocked":
                recoveries += 1
                assert self.needs_attention
                assert recoveries <= 3
                self.recover()
            else:
                asked, cast = [target(item) for item in self.batch["items"]], []
                assert len(votes) >= len(asked), f"Asked for more than was expected: {self.chips}"
                for name in asked:
                    votes.remove(vote := next((each for each in votes if each[0] == name), votes[0]))
                    cast.append(vote[1])
                self.submit(*cast)
        assert not votes
        self.assert_truthful()
        return recoveries

    def assert_carries_on(self):
        """Another gated turn runs its own call, and nothing from before."""
        before = self.ran()
        self.say("deploy next")
        self.submit("approve")
        assert (self.status, self.chips[-1]) == ("idle", ("next", "executed"))
        assert self.ran() == sorted([*before, "next"])
