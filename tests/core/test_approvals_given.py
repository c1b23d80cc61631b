"""Seeded walks through the services, against an agent that misbehaves at random and notes what it was told."""

import contextlib
import json
import random
import re
from collections import Counter

import pytest

from approvals.core.outcome.conclusion import Ending, Transport
from approvals.core.votes import Decision
from approvals.models import Run
from approvals.services.access import THE_CONSOLE, Actor
from approvals.services.errors import ApplicationError
from approvals.services.review import recoveries, votes
from approvals.services.review.submit import submit
from approvals.services.runs import claims
from approvals.services.runs.recording import Recording
from approvals.services.runs.sending import Undeliverable, mark_sent
from approvals.services.setup import accounts, agents
from approvals.services.threads import turns
from tests.support.streams import APPROVAL, EDITABLE, FINISHED, STARTED, paused, proposes, run_error

ACCEPTED = {"type": "object", "properties": {"accepted": {"type": "boolean"}}}


class FickleAgent:
    """Speaks like Agent Framework, so that every recovery comes up."""

    def __init__(self, chance):
        self.chance, self.schema = chance, chance.choice([APPROVAL, EDITABLE, EDITABLE, ACCEPTED])
        self.interrupts = {}
        self.taken = []  # the target of each approval that may have made a tool run

    def ask(self, target):
        call_id = f"call-{len(self.interrupts)}"
        call = {"call_id": call_id, "name": "deploy", "arguments": {"target": target}}
        metadata = {"agent_framework": {"function_call": call}}
        interrupt = {"id": call_id, "reason": "tool_call", "toolCallId": call_id, "responseSchema": self.schema}
        self.interrupts[call_id] = {**interrupt, "metadata": metadata, "target": target}
        return proposes(target, call_id=call_id), self.interrupts[call_id]

    def reply(self, request):
        """The events, and how the stream ends."""
        if self.chance.random() < 0.15:
            return [], Ending(Transport.UNDELIVERED, "refused")
        if "resume" in request:
            return self.resume(request["resume"]), Ending()
        again = re.findall(r'"target": "(\w+)"', request["messages"][-1]["content"])
        targets = again + self.chance.choice([[], [], again[:1], ["x"]]) or self.chance.choices("abc", k=3)
        asked = [self.ask(target) for target in targets]
        return [
            STARTED,
            *[event for events, _ in asked for event in events],
            paused(*[each for _, each in asked]),
        ], Ending()

    def resume(self, entries):
        yes = [
            entry for entry in entries if True in [entry.get("payload", {}).get(k) for k in ("approved", "accepted")]
        ]
        fault = self.chance.choice([None] * 6 + ["cut", "APPROVAL_RESUME_INVALID", "APPROVAL_RESUME_NOT_FOUND"])
        if fault and fault != "cut":
            return [STARTED, run_error(code=fault)]
        if self.schema is ACCEPTED:
            yes = [entry for entry in yes if entry is entries[0]]
        elif yes and len(yes) < len(entries):
            return [STARTED, paused(*[self.interrupts[each["interruptId"]] for each in entries if each not in yes])]
        for entry in yes:
            self.taken.append(entry["payload"].get("editedArgs", self.interrupts[entry["interruptId"]])["target"])
        results = [{"type": "TOOL_CALL_RESULT", "toolCallId": entry["interruptId"], "content": "ok"} for entry in yes]
        return [STARTED] if fault else [STARTED, *results, FINISHED]


def deliver_everything(agent):
    while claimed := claims.claim_queued(1):
        recording = Recording(claimed[0])
        try:
            mark_sent(recording.claim, recording.run, recording.fold.run.answers, recording.grant)
            events, ending = agent.reply(recording.run.request)
        except Undeliverable as error:
            events, ending = [], Ending(Transport.UNDELIVERED, str(error))
        for event in events:
            recording.feed(json.dumps(event))
        recording.finish(ending)


def walk(seed):
    chance = random.Random(seed)
    fickle, required = FickleAgent(chance), chance.choice([1, 1, 2])
    people = [Actor(accounts.ensure_user(actor=THE_CONSOLE, name=name, role="reviewer")) for name in ("ann", "bob")]
    settings = {"recovery": chance.choice(["manual", "automatic"]), "required_approvals": required}
    agent = agents.save_agent(actor=THE_CONSOLE, slug=f"agent-{seed}", url="http://127.0.0.1:9/", **settings)
    thread = turns.start_thread(actor=people[0], agent=agent, message="go")
    said, given = {}, {}  # the test's own books: each person's last word on an item, and the approvals that makes

    def vote(person, item):
        edit = {"target": "z"} if item.editable and chance.random() < 0.1 else None
        cast = chance.choice(
            [Decision("approve", edited_arguments=edit)] * 6 + [Decision("reject"), Decision("cancel")]
        )
        votes.cast_vote(actor=person, item=item, vote=cast)
        said[item.pk, person.name] = cast.action == "approve" and (cast.edited_arguments or item.arguments)["target"]

    def withdraw(person, item):
        votes.withdraw_vote(actor=person, item=item)
        said.pop((item.pk, person.name), None)

    for _ in range(25):
        thread.refresh_from_db()
        batch, person = thread.current_batch, chance.choice(people)
        with contextlib.suppress(ApplicationError):
            if batch is None:
                turns.send_message(actor=person, thread=thread, message="go")
            elif batch.status == "stalled":
                chance.choice([recoveries.recover] * 4 + [recoveries.close])(actor=person, batch=batch)
            else:
                for item in batch.items.all():
                    for voter in people[:required] if item.decision is None else [person][: chance.random() < 0.2]:
                        chance.choice([vote] * 9 + [withdraw])(voter, item)
                    words = [said[key] for each in people if (key := (item.pk, each.name)) in said]
                    given[item.pk] = len(words) >= required and len(set(words)) == 1 and words[0]
                batch.refresh_from_db()
                submit(actor=person, batch=batch, version=batch.version)
        deliver_everything(fickle)
        assert Counter(fickle.taken) <= Counter(filter(None, given.values())), f"seed {seed}"
    return fickle.taken


@pytest.mark.slow
@pytest.mark.django_db
def test_no_sequence_of_votes_submits_and_recoveries_sends_an_approval_that_nobody_gave():
    taken = [target for seed in range(12) for target in walk(seed)]
    assert len(taken) > 50
    kinds = set(Run.objects.values_list("kind", flat=True))
    assert kinds == {"message", "resume", "resend", "resend_remaining", "release", "follow_up", "close"}
