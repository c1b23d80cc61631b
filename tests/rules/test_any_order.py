"""Seeded walks through changes of rules, votes, edits and recoveries, judged by the test's own reading of the rules."""

import contextlib
import itertools
import random
from collections import Counter, defaultdict

import pytest
from django.test import TestCase

from approvals.core.votes import Decision
from approvals.models import Run, Token
from approvals.services.access import THE_CONSOLE, Actor
from approvals.services.errors import ApplicationError
from approvals.services.review import recoveries, votes
from approvals.services.review.submit import submit
from approvals.services.setup import accounts, agents
from approvals.services.threads import turns
from tests.support.fickle import FickleAgent, deliver_everything

OUTCOMES = [
    {"then": "approve"},
    {"then": "approve"},
    {"then": "reject"},
    {"then": "review", "approvals": 2},
    {"then": "review", "groups": ["finance"]},
    {"then": "review", "people_only": True},
]
FINANCE = {"ann", "bob"}


class Walk(FickleAgent):
    """Each target is a letter, which the rules look at, and a number that no other call has."""

    def __init__(self, seed):
        super().__init__(random.Random(seed))
        self.seed, self.numbers, self.rules, self.reasons = seed, itertools.count(), {}, Counter()
        self.asked_under_approval = set()
        self.words = defaultdict(dict)  # by item and voter: the target approved or None, and whether in person
        self.people = [
            accounts.ensure_user(actor=THE_CONSOLE, name=name, role="reviewer", groups=["finance"] * (name in FINANCE))
            for name in ("ann", "bob", "cy")
        ]
        recovery = self.chance.choice(["manual", "automatic"])
        self.agent = agents.save_agent(actor=THE_CONSOLE, slug=f"a{seed}", url="http://127.0.0.1:9/", recovery=recovery)
        self.change_rules("abc")
        self.thread = turns.start_thread(actor=Actor(self.people[0]), agent=self.agent, message="go")

    def new_targets(self):
        return [f"{letter}{next(self.numbers)}" for letter in self.chance.choices("abc", k=3)]

    def ask(self, target):
        if self.rules.get(target[0]) == {"then": "approve"}:
            self.asked_under_approval.add(target)
        return super().ask(target)

    def resume(self, entries):
        before = len(self.taken)
        events = super().resume(entries)
        for target in self.taken[before:]:
            reason = self.why_allowed(target)
            assert reason, f"seed {self.seed}: {target} was sent under {self.rules}"
            self.reasons[reason] += 1
        return events

    def why_allowed(self, target):
        rule = self.rules.get(target[0], {})
        for words in self.words.values():
            able = [
                name
                for name, (approved, in_person) in words.items()
                if approved == target
                and (in_person or not rule.get("people_only"))
                and (name in FINANCE or not rule.get("groups"))
            ]
            if rule.get("then") != "reject" and len(able) >= rule.get("approvals", 1):
                return max(rule, key=len) if rule.get("then") == "review" else "people"
        return rule == {"then": "approve"} and target in self.asked_under_approval and "rule"

    def change_rules(self, letters):
        for letter in letters:
            self.rules[letter] = self.chance.choice([*OUTCOMES, {}])
        rules = [
            {"name": letter, "when": f"args.target.startsWith('{letter}')", **outcome}
            for letter, outcome in self.rules.items()
            if outcome
        ]
        with TestCase.captureOnCommitCallbacks(execute=True):
            agents.save_agent(actor=THE_CONSOLE, agent=self.agent, rules=self.chance.sample(rules, len(rules)))

    def maybe_change_rules(self):
        if self.chance.random() < 0.2:
            self.change_rules(self.chance.choice("abc"))

    def vote(self, item):
        person, in_person = self.chance.choice(self.people), self.chance.random() < 0.7
        target = item.arguments["target"]
        edit = {"target": self.chance.choice("abc") + target[1:]} if self.chance.random() < 0.15 else None
        cast = self.chance.choice([Decision("approve", edited_arguments=edit)] * 7 + [Decision("reject")])
        with contextlib.suppress(ApplicationError):
            votes.cast_vote(actor=Actor(person, None if in_person else Token(user=person)), item=item, vote=cast)
            approved = cast.action == "approve" and (cast.edited_arguments or item.arguments)["target"]
            self.words[item.pk][person.username] = (approved, in_person)

    def step(self):
        self.thread.refresh_from_db()
        batch, actor = self.thread.current_batch, Actor(self.people[0])
        self.maybe_change_rules()
        with contextlib.suppress(ApplicationError):
            if batch is None:
                turns.send_message(actor=actor, thread=self.thread, message="go")
            elif batch.status == "stalled":
                self.chance.choice([recoveries.recover] * 4 + [recoveries.close])(actor=actor, batch=batch)
            else:
                for _ in range(3):
                    for item in batch.items.filter(decision=None):
                        self.vote(item)
                self.maybe_change_rules()
                batch.refresh_from_db()
                submit(actor=actor, batch=batch, version=batch.version)
        self.maybe_change_rules()  # while the resume waits in the queue
        deliver_everything(self)


@pytest.mark.slow
@pytest.mark.django_db
def test_no_order_of_events_sends_an_approval_that_the_rules_in_force_would_not_allow():
    reasons = Counter()
    for seed in range(20):
        walk = Walk(seed)
        for _ in range(25):
            walk.step()
        reasons += walk.reasons
    assert reasons.keys() == {"rule", "people", "approvals", "groups", "people_only"}
    assert {"resend", "resend_remaining", "release", "follow_up"} <= set(Run.objects.values_list("kind", flat=True))
