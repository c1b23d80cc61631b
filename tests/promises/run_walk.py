"""One thread of an agent that the console runs, taken through everything that can happen to it."""

import json

from approvals.agui.protocol.outcome.conclusion import Ending, Transport
from approvals.agui.runs import claims, leases, recording, recoveries, stopping, turns
from approvals.agui.runs.sending import Undeliverable
from approvals.models import Item
from approvals.review import saying_no

from .agent import FickleAgent
from .walk import Walk


class RunWalk(Walk):
    def __init__(self, seed):
        super().__init__(seed, url="http://127.0.0.1:9/")
        self.fickle = FickleAgent(self.chance, self._on_run)
        self.ledger = self.fickle.ledger
        self.thread = turns.start_thread(actor=self.asker, agent=self.agent, message="go")
        self.streaming = None  # For a run that has been sent, it holds its recording, events and ending.

    def step(self, while_waiting):
        """Take this step if the thread has an open batch, and otherwise move it on."""
        self.thread.refresh_from_db()
        self._do(while_waiting if self.thread.status == "waiting" else self.chance.choice(self._usual_steps()))

    def _usual_steps(self):
        onward = {"idle": [self.say], "waiting": [self.vote, self.decide, self.decide], "running": [self.deliver]}
        if self.fickle.unreported:  # It has run a call and not yet said so, which is the worst time to give up.
            onward["waiting"] += [self.give_up] * 2
        return onward.get(self.thread.status, [self.recover, self.recover, self.close, self.give_up])

    def _next_steps(self):
        """Most steps move the thread on, so that a walk gets far. Any of the others can come at any time."""
        if self.chance.random() < 0.7:
            return self._usual_steps()
        noes = [self.say, self.withdraw, self.stop, self.give_up]
        changes = [self.change_rules, self.change_settings, self.change_url, self.change_rights]
        return [*noes, *changes, self.expire, self.expire, self.restart]

    def say(self):
        message = {"actor": self.asker, "thread": self.thread, "message": f"message {len(self.steps)}"}
        if self.thread.status != "idle":
            self._note_no(withdraws=self.agent.on_client_stop == "withdraw")
        with turns.refused_message_says_no(**message):
            turns.send_message(**message)
        self.books.begin_turn()

    def withdraw(self):
        saying_no.withdraw(actor=self.asker, thread=self.thread)
        self._note_no(withdraws=True)

    def stop(self):
        stopping.stop(actor=self.chance.choice([self.asker, self.reviewer]), thread=self.thread)
        self.thread.refresh_from_db()
        if self.thread.status == "running":  # it could not cut the run
            self._note_no(withdraws=True)
        else:
            self.streaming = None

    def _note_no(self, *, withdraws):
        self.books.has_no = True
        if withdraws:
            self.books.void |= {item.call_id for item in Item.objects.filter(batch__thread=self.thread)}

    def recover(self):
        stalled = self.thread.current_batch
        recoveries.recover(actor=self.reviewer, batch=stalled)

    def close(self):
        recoveries.close(actor=self.reviewer, batch=self.thread.current_batch)

    def change_url(self):
        self._change(url=f"http://127.0.0.1:9/{len(self.steps)}")

    def deliver(self):
        """Send the queued run, or else take in the reply to the run that was sent."""
        if self.streaming:
            (run, events, end), self.streaming = self.streaming, None
            for event in events:
                run.feed(json.dumps(event))
            run.finish(end)
            return
        [claim] = claims.claim_queued()
        run = recording.Recording(claim)
        try:
            run.mark_sent()
        except Undeliverable as error:
            run.finish(Ending(Transport.UNDELIVERED, str(error)))
        else:
            self.streaming = (run, *self.fickle.reply(run.run.request, self.agent.url))

    def restart(self):
        self.streaming = None
        leases.lapse_all()
        for claim in claims.claim_lapsed():
            recording.abort(claim, "the console stopped")

    def _on_run(self, call_id, target, url):
        assert call_id not in self.ledger, f"{call_id} ran twice"
        self.books.note_run(call_id, target, url, self.fickle.asked)

    def finish(self):
        """Whatever state the thread is in, a reviewer can end it, and it then takes a message."""
        for step in (self.stop_as_reviewer, self.give_up):
            self.thread.refresh_from_db()
            self._do(step)
        assert (self.thread.status, self.thread.needs_attention) == ("idle", False)
        turns.send_message(actor=self.asker, thread=self.thread, message="And now?")
        self._do(self.stop_as_reviewer)

    def stop_as_reviewer(self):
        self.streaming = None
        stopping.stop(actor=self.reviewer, thread=self.thread)
