"""Seeded walks through the services, against an agent that misbehaves at random and notes what it was told."""

import contextlib
import random
from collections import Counter

import pytest

from approvals.core.votes import Decision
from approvals.models import Run
from approvals.services.access import THE_CONSOLE, Actor
from approvals.services.errors import ApplicationError
from approvals.services.review import recoveries, votes
from approvals.services.review.submit import submit
from approvals.services.setup import accounts, agents
from approvals.services.threads import turns
from tests.support.fickle import FickleAgent, deliver_everything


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
