"""A job that asks for itself. Its workers race, lose answers, crash and start again."""

import uuid
from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from approvals.api.request_serializers import receipt_from
from approvals.direct import asking, ending, permits
from approvals.maintenance import restoring
from approvals.models import Permit
from approvals.review import saying_no

from .agent import LETTERS, Asked
from .walk import Walk


class RequestWalk(Walk):
    def __init__(self, seed):
        super().__init__(seed)
        self.has_refused_in_job = False
        self.ask_anew()

    def _next_steps(self):
        if self.chance.random() < 0.7:
            onward = {"waiting": [self.vote, self.decide, self.decide], "running": [self.work, self.work, self.report]}
            return onward.get(self.thread.status, [self.ask_anew, self.ask_anew, self.work, self.report])
        noes = [self.withdraw, self.stop, self.give_up]
        changes = [self.change_rules, self.change_rules, self.change_settings, self.change_rights]
        return [*noes, *changes, self.expire, self.lapse, self.restore, self.work, self.start_again, self.void]

    # What the job does

    def ask_anew(self):
        if self.steps:
            self._note_refusals()
        targets = [f"{self.chance.choice(LETTERS)}{self.chance.randrange(3)}" for _ in range(self.chance.randint(1, 3))]
        self.wish = asking.Wish([asking.Proposal("deploy", {"target": target}) for target in targets], job="night")
        self.key, self.ledger, self.unreported = uuid.uuid4().hex, {}, []
        self.books.begin_request(has_no=self.has_refused_in_job)
        self.thread = asking.ask(actor=self.asker, agent=self.agent, wish=self.wish, key=self.key)

    def _note_refusals(self):
        """Bob's votes come and go with his rights, so only the others' noes are sure to bind the job."""
        for call_id in self.books.submitted_by_a_reviewer:
            words = self.books.words[call_id]
            self.has_refused_in_job |= any(word.target is None and name != "bob" for name, word in words.items())

    def start_again(self):
        """It has crashed, so it never reports what it had begun."""
        self.unreported = []
        assert asking.ask(actor=self.asker, agent=self.agent, wish=self.wish, key=self.key) == self.thread

    def work(self):
        """A worker tries any call, whatever was decided, and runs it if it gets a permit."""
        call, attempt = self.chance.choice(list(self.thread.calls.all())), uuid.uuid4().hex
        permit = permits.issue(actor=self.asker, call_id=call.pk, attempt=attempt)
        if self.chance.random() < 0.3:  # The answer was lost.
            if self.chance.random() < 0.5:
                permits.void(actor=self.asker, call_id=call.pk, attempt=attempt)
                return
            permit = permits.issue(actor=self.asker, call_id=call.pk, attempt=attempt)

        assert call.call_id not in self.ledger, f"{call.call_id} ran twice"
        target = permit.tool_call.arguments["target"]
        proposed = self.wish.calls[call.number - 1].arguments["target"]
        # Workers take the calls in any order, so only one that no person approved keeps a rule from an equal one.
        self.books.ran_since_message = {ran for call_id, ran in self.ledger.items() if not self.books.words[call_id]}
        self.books.note_run(call.call_id, target, "", {call.call_id: Asked(proposed, "", {})})
        self.ledger[call.call_id] = target
        self.unreported.append(call.pk)

    def report(self):
        if self.unreported:
            receipt = receipt_from({"status": "executed", "result": "ok"})
            permits.record_receipt(actor=self.asker, call_id=self.unreported.pop(), receipt=receipt)

    def void(self):
        """A worker that got no permit gives up. That must not end another worker's call."""
        permits.void(actor=self.asker, call_id=self.chance.choice(list(self.thread.calls.all())).pk, attempt="other")

    def withdraw(self):
        saying_no.withdraw(actor=self.asker, thread=self.thread)
        self._void_all()

    # What happens to it

    def stop(self):
        ending.stop(actor=self.reviewer, thread=self.thread)
        self._void_all()

    def lapse(self):
        if self.thread.status == "running":
            long_ago = timezone.now() - timedelta(seconds=self.agent.permit_seconds)
            self.thread.batches.update(submitted_at=long_ago)
            Permit.objects.update(created_at=F("created_at") - timedelta(seconds=self.agent.permit_seconds))
            self._void_all()
            if self.chance.random() < 0.7:  # Otherwise a worker comes before the sweep.
                ending.lapse(self.thread.pk)

    def restore(self):
        restoring.stall_unsettled()
        self._void_all()

    def _void_all(self):
        self.books.void |= set(self.thread.calls.values_list("call_id", flat=True))

    def _note_expiry(self, item, batch):
        if batch.status == "open":  # An approval that was submitted in time keeps its permit.
            super()._note_expiry(item, batch)

    def finish(self):
        """Whatever state the request is in, it ends, and only a call that was never reported is in doubt."""
        self._do(self.give_up)
        self._do(self.lapse)
        ending.lapse(self.thread.pk)
        self.check_chips()
        assert self.thread.status == "idle"
        for call in self.thread.calls.filter(status="unconfirmed"):
            assert (call.call_id in self.ledger and not call.receipt) or "restore" in self.steps
