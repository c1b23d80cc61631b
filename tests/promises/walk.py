"""A seeded mix of what reviewers and admins do. The promises are checked at each step."""

import contextlib
import random

from django.test import TestCase
from django.utils import timezone

from approvals.access import THE_CONSOLE, Actor
from approvals.accounts import users
from approvals.agents import registry
from approvals.common.errors import ApplicationError
from approvals.core.votes import Decision
from approvals.models import Item, Token
from approvals.review import deadlines, giving_up, votes
from approvals.review.submit import submit

from .agent import LETTERS
from .books import APPROVE, FINANCE, REJECT, Books, Word
from .channel import Channel

RULES = [
    {},
    APPROVE,
    APPROVE,
    APPROVE,
    REJECT,
    {"then": "review", "approvals": 2},
    {"then": "review", "groups": ["finance"]},
    {"then": "review", "people_only": True},
]
REVIEWERS = ("ann", "bob", "cy")
# A call is `waiting` while its agent, which reports late, is asking about the next.
MAY_HAVE_RUN = ("waiting", "running", "executed", "unconfirmed")


class Walk:
    """A subclass gives the `thread`, its `ledger` of what ran, `_next_steps` and `finish`."""

    def __init__(self, seed, **settings):
        self.chance, self.steps = random.Random(seed), []
        self.books = Books(asker=self.chance.choice(["app", "cy"]))
        self.people = {name: _hire(name) for name in (*REVIEWERS, "app")}
        self.agent = registry.save_agent(actor=THE_CONSOLE, slug=f"agent-{seed}", **settings)
        self.change_settings()
        self.change_rules(LETTERS)
        self.channel = Channel(self.agent, self.people)

    @property
    def asker(self):
        return Actor(self.people[self.books.asker])

    @property
    def reviewer(self):
        return Actor(self.people["ann"])

    def take(self, count):
        for _ in range(count):
            self.thread.refresh_from_db()
            self._do(self.chance.choice(self._next_steps()))
        self.finish()

    def _do(self, step):
        self.steps.append(step.__name__)
        with TestCase.captureOnCommitCallbacks(execute=True), contextlib.suppress(ApplicationError):
            step()
        self.check_chips()

    # What people do

    def vote(self):
        if self.chance.random() < 0.4:
            self.click_in_slack()
        else:
            self._vote_on(self.chance.choice(list(self.thread.current_batch.items.all())))

    def click_in_slack(self):
        """Someone clicks a button of the message as it is now, or as it was at some time before."""
        name = self.chance.choice([*REVIEWERS, "app"])
        click = self.channel.click(self.thread.current_batch, name, self.chance)
        if click is None:
            return
        assert name != "app", "a requester's click counted"
        items = list(click.batch.items.all())
        if click.item:
            shown = click.item.arguments["target"] if click.label == "Approve" else None
            self.books.note_click(click.item, name, Word(shown, in_person=False))
        if click.batch.submitted_by == name:
            self.books.submitted_by_a_reviewer |= {item.call_id for item in items}

    def decide(self):
        batch = self.thread.current_batch
        for _ in range(4):
            for item in batch.items.filter(decision=None):
                with contextlib.suppress(ApplicationError):
                    self._vote_on(item)
        batch.refresh_from_db()
        submit(actor=self.reviewer, batch=batch, version=batch.version)
        self.books.submitted_by_a_reviewer |= {item.call_id for item in batch.items.all()}

    def _vote_on(self, item):
        name, in_person = self.chance.choice(REVIEWERS), self.chance.random() < 0.8
        target = item.arguments["target"] if item.call_id else None
        edit = None
        if target and self.chance.random() < 0.25:
            edit = {"target": self.chance.choice(LETTERS) + target[1:]}

        if self.chance.random() < 0.12:
            vote, target = Decision("reject" if "reject" in item.actions else "cancel"), None
        elif not target:
            vote = Decision("respond", payload="That one.")
        elif item.kind == "question":
            vote = Decision(
                "respond", payload={"approved": True, "ticket": "T-1"} | ({"editedArgs": edit} if edit else {})
            )
        else:
            vote = Decision("approve", edited_arguments=edit)
        person = self.people[name]
        votes.cast_vote(actor=Actor(person, None if in_person else Token(user=person)), item=item, vote=vote)
        self.books.note_vote(item, name, Word(edit["target"] if edit and target else target, in_person))

    def give_up(self):
        giving_up.abandon(actor=self.reviewer, thread=self.thread)

    # What admins do

    def change_rules(self, letters=None):
        for letter in letters or self.chance.choice(LETTERS):
            self.books.rules[letter] = self.chance.choice(RULES)
        rules = [
            {"name": letter, "when": f"args.target.startsWith('{letter}')", **rule}
            for letter, rule in self.books.rules.items()
            if rule
        ]
        self._change(rules=self.chance.sample(rules, len(rules)))

    def change_settings(self):
        self.books.required = self.chance.choice([1, 1, 2])
        self.books.allows_self_approval = self.chance.choice([True, False])
        self._change(
            required_approvals=self.books.required,
            allow_self_approval=self.books.allows_self_approval,
            recovery=self.chance.choice(["manual", "automatic"]),
            on_client_stop=self.chance.choice(["note", "withdraw"]),
        )

    def _change(self, **settings):
        self.agent.refresh_from_db()
        self.agent = registry.save_agent(actor=THE_CONSOLE, agent=self.agent, **settings)

    def change_rights(self):
        self.books.disabled ^= {"bob"}
        self.people["bob"].is_active = "bob" not in self.books.disabled
        self.people["bob"].save()

    # What happens by itself

    def expire(self):
        """One of the last batch's items meets its deadline, whether that batch is open, on its way or stalled."""
        batch, now = self.thread.current_batch, timezone.now()
        items = list(batch.items.exclude(expires_at__lte=now)) if batch else []
        if not items:
            return
        item = self.chance.choice(items)
        Item.objects.filter(pk=item.pk).update(expires_at=now)
        self.thread.batches.filter(pk=batch.pk, status="open").update(next_expiry=now)
        self._note_expiry(item, batch)
        deadlines.expire(self.thread.pk, batch.pk)

    def _note_expiry(self, item, batch):
        self.books.void.add(item.call_id)

    # The promises

    def check_chips(self):
        """No chip, and no call's latest row in the trail, may contradict the ledger."""
        calls = list(self.thread.calls.order_by("number"))
        latest = {call.call_id: call for call in calls}
        for call_id, target in self.ledger.items():
            shown = latest[call_id]
            assert shown.status in MAY_HAVE_RUN, f"{call_id} ran, and its chip says {shown.status}"
            assert shown.decision in ("approve", "respond"), f"{call_id} ran, and its chip shows no approval"
            assert shown.arguments == {"target": target}, f"{call_id} ran with {target}, not {shown.arguments}"
        for call in calls:
            assert call.status != "executed" or call.call_id in self.ledger, f"{call.call_id} did not run"

        self.thread.refresh_from_db()
        if self.thread.status != "running":
            entries = self.thread.audit_entries.filter(action="call.ended").order_by("pk")
            rows = {entry.data["call"]: entry.data for entry in entries}
            for call in calls:
                if (row := rows.get(str(call.pk))) and call.status != "waiting":
                    assert (row["status"], row["arguments"]) == (call.status, call.arguments), (
                        f"the row of {call.call_id}"
                    )


def _hire(name):
    role = "reviewer" if name in REVIEWERS else "requester"
    user = users.ensure_user(actor=THE_CONSOLE, name=name, role=role, groups=["finance"] * (name in FINANCE))
    user.is_active = True
    user.save()
    return user
