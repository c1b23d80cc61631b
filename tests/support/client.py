"""The REST API, as one user."""

import json
import uuid

import httpx

from .waiting import eventually


def target(call_or_item):
    """The first argument, which is what tells the tests' calls apart."""
    return next(iter((call_or_item["arguments"] or {}).values()), None)


def codes(reply):
    return [error["code"] for error in reply.json()["errors"]]


class Client:
    def __init__(self, url, name, token):
        self.name, self.token, self.headers = name, token, {"Authorization": f"Bearer {token}"}
        self.http = httpx.Client(base_url=f"{url}/api/v1/", headers=self.headers, timeout=60, trust_env=False)

    def request(self, method, path, body=None, **headers):
        """The reply, whatever its status."""
        content = None if body is None else json.dumps(body)
        headers = {"Content-Type": "application/json", **{k.replace("_", "-"): v for k, v in headers.items()}}
        return self.http.request(method, path, content=content, headers=headers)

    def ok(self, method, path, body=None):
        reply = self.request(method, path, body)
        assert reply.is_success, f"{method} {path} gave {reply.status_code}: {reply.text[:500]}"
        return reply.json() if reply.content else None

    def refusal(self, method, path, body=None):
        """The status and first error code of a request that must be refused."""
        reply = self.request(method, path, body)
        assert reply.is_error, f"{method} {path} was accepted: {reply.text[:500]}"
        return reply.status_code, codes(reply)[0]

    def get(self, path):
        return self.ok("GET", path)

    def all(self, path):
        rows = []
        while path:
            page = self.get(path)
            rows, path = rows + page["results"], page["next"]
        return rows

    def register(self, url, **settings):
        """Nothing follows by itself from this agent's stalls and noes, so that a test can look at each step."""
        return self.register_with_defaults(url, **{"recovery": "manual", "on_client_stop": "note"} | settings)

    def register_with_defaults(self, url, **settings):
        return self.ok("POST", "agents/", {"slug": f"agent-{uuid.uuid4().hex[:10]}", "url": url, **settings})["slug"]

    def start(self, agent, message="go"):
        return Conversation(self, self.ok("POST", "threads/", {"agent": agent, "message": message})["id"])


class Conversation:
    """One thread, as one user sees it. Each step waits for the run that it causes."""

    def __init__(self, client, thread_id):
        self.client, self.id = client, thread_id

    def seen_by(self, client):
        return Conversation(client, self.id)

    def now(self):
        return self.client.get(f"threads/{self.id}/")

    def rested(self, seconds=30):
        return eventually(lambda: (state := self.now())["status"] != "running" and state, "the run to end", seconds)

    @property
    def status(self):
        return self.rested()["status"]

    @property
    def needs_attention(self):
        return self.rested()["needs_attention"]

    @property
    def batch(self):
        state = self.rested()
        assert state["current_batch"], f"The thread is {state['status']}, with findings {self.rows('findings')}"
        return self.client.get(f"batches/{state['current_batch']}/")

    def rows(self, resource):
        return self.client.all(f"{resource}/?thread={self.id}")

    @property
    def chips(self):
        """Each call's first argument and status, in the order of the calls."""
        self.rested()
        return [(target(call), call["status"]) for call in self.rows("tool-calls")]

    @property
    def findings(self):
        self.rested()
        return {finding["code"] for finding in self.rows("findings")}

    @property
    def warnings(self):
        """The codes of those that are open."""
        self.rested()
        return {row["code"] for row in self.rows("findings") if row["level"] == "warning" and not row["resolved_at"]}

    def wait_for_runs(self, count):
        """For runs that the console starts by itself."""
        eventually(lambda: len(self.rows("runs")) >= count, f"{count} runs")
        return self.rested()

    def say(self, message):
        self.rested()
        self.client.ok("POST", f"threads/{self.id}/messages/", {"message": message})
        return self.rested()

    def vote(self, position, action, **fields):
        return self.client.ok("PUT", f"items/{self.batch['items'][position]['id']}/vote/", {"action": action, **fields})

    def submission(self, *votes):
        """The arguments of a submit. A vote is an action or a whole vote; with none, the stored votes go out."""
        batch = self.batch
        decisions = [
            {"item": item["id"], **(vote if isinstance(vote, dict) else {"action": vote})}
            for item, vote in zip(batch["items"], votes, strict=False)
        ]
        return "POST", f"batches/{batch['id']}/submit/", {"version": batch["version"], "decisions": decisions}

    def send(self, *votes):
        """Submit, and wait for nothing. A request runs until its program has reported."""
        self.client.ok(*self.submission(*votes))

    def submit(self, *votes):
        self.send(*votes)
        return self.rested()

    def recover(self):
        self.client.ok("POST", f"batches/{self.batch['id']}/recover/", {})
        return self.rested()

    def close(self):
        self.client.ok("POST", f"batches/{self.batch['id']}/close/", {})
        return self.rested()
