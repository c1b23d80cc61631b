"""The inbox asks the database who can act, and a vote asks `deciders`. They must agree."""

import random

import pytest
from django.db import transaction

from approvals.access import Actor
from approvals.common.errors import ApplicationError
from approvals.core.votes import Decision
from approvals.review import votes
from approvals.web.inbox.queries import Inbox

from .run_walk import RunWalk


def would_be_taken(person, item):
    """Try the person's yes, and take it back."""
    yes = Decision("approve")
    if item.kind == "question":
        yes = Decision("respond", payload={"approved": True, "ticket": "T-1"} if item.call_id else "That one.")
    with transaction.atomic():
        try:
            votes.cast_vote(actor=Actor(person), item=item, vote=yes)
        except ApplicationError:
            return False
        finally:
            transaction.set_rollback(True)
    return True


@pytest.mark.django_db
@pytest.mark.parametrize("first_seed", range(0, 40, 10))
def test_a_batch_needs_exactly_those_who_can_still_vote_yes_on_it(first_seed):
    outcomes = set()
    for seed in range(first_seed, first_seed + 10):
        walk, chance = RunWalk(seed), random.Random(seed)
        for _ in range(12):
            walk.step(chance.choice([walk.vote, walk.vote, walk.change_rules, walk.change_settings]))
            thread = walk.thread
            if thread.status != "waiting" or not thread.undecided:
                continue
            for person in walk.people.values():
                open_to_them = thread.current_batch.items.filter(decision=None).exclude(votes__user=person)
                can_act = any(would_be_taken(person, item) for item in open_to_them)
                listed = [row.thread for row in Inbox(Actor(person), {"view": "mine", "agent": walk.agent.slug}).rows()]
                upcoming = Inbox(Actor(person), {"agent": walk.agent.slug}).next_to_review()
                assert (thread in listed, upcoming == thread) == (can_act, can_act), f"{person}, with seed {seed}"
                outcomes.add(can_act)
        walk.finish()
    assert outcomes == {True, False}
