"""Storing a run as it streams: its events, and what they changed."""

from collections.abc import Sequence

from django.utils import timezone

from approvals.core import recovery, runs
from approvals.core.fold import Fold
from approvals.core.items import Answer
from approvals.core.limits import LimitExceeded
from approvals.core.outcome import Ending, Outcome, Transport, conclude
from approvals.core.runs import RunKind
from approvals.core.values import Json, as_dicts, as_text
from approvals.models import Event, Run, RunStatus, Thread, sealing

from . import outcomes, store, tally
from .changes import changing
from .claims import Claim
from .recoveries import LAPSED


class Undeliverable(Exception):
    """The request must not, or cannot, be sent. The message says why."""


class Recording:
    """One claimed run. `flush` and `finish` may be repeated after a database error, and lose nothing."""

    def __init__(self, claim: Claim) -> None:
        self.claim = claim
        self.run = Run.objects.defer(None).select_related("thread__agent", "batch").get(pk=claim.run_id)
        self.request: Json = self.run.request
        self.fold = Fold(store.load_conversation(self.run.thread), self._core_run())
        self._sequence = self.run.thread.sequence
        self.unstored: list[tuple[int, str]] = []
        self._outcome: Outcome | None = None
        self.over_limit: Ending | None = None

    def _core_run(self) -> runs.Run:
        run, thread = self.run, self.run.thread
        decided, answers = store.decided_items(thread), []
        if run.batch:
            sent = store.pick(decided, run.item_ids)
            as_decided = [Answer(item, item.decision) for item in sent if item.decision]
            answers = recovery.refusing(sent) if run.kind in (RunKind.RELEASE, RunKind.CLOSE) else as_decided
        tools = frozenset(as_text(tool.get("name")) for tool in as_dicts(self.request.get("tools")))
        dialect = run.batch.dialect if run.batch else thread.dialect
        return runs.Run(run.number, run.kind, thread.agent.rules, dialect, tools, answers, decided, run.stall)

    def clearance(self) -> dict[str, str]:
        """The headers to send, if the request may still go out. It may have waited for minutes."""
        thread = self.run.thread
        approvals = [answer.item.id for answer in self.fold.run.answers if not answer.decision.refuses]
        if self.run.batch and approvals and len(tally.standing(thread, self.run.batch, approvals)) < len(approvals):
            raise Undeliverable(LAPSED)
        try:
            own = sealing.unseal(thread.agent.sealed_headers, "the agent's headers") or {}
            forwarded: dict[str, str] = {}
            if thread.agent.forward_headers:
                forwarded = sealing.unseal(thread.input.sealed_headers, "the client's headers") or {}
        except sealing.Unreadable as error:
            raise Undeliverable(str(error)) from None
        return {name.lower(): value for name, value in (*forwarded.items(), *own.items())}

    def feed(self, frames: Sequence[str]) -> None:
        """Fold the frames. At a limit, what came before it is kept and the rest is dropped."""
        for frame in frames:
            if self.over_limit:
                return
            self._sequence += 1
            self.unstored.append((self._sequence, frame))
            try:
                self.fold.feed(frame, self._sequence)
            except LimitExceeded as error:
                self.stop(str(error))

    def stop(self, limit: str) -> None:
        self.over_limit = self.over_limit or Ending(Transport.STOPPED, limit)

    def flush(self, with_text: bool = True) -> None:
        if with_text:
            self.fold.sync()
        with changing(self.claim.thread_id, streaming=True) as thread:
            self.claim.update()
            self._store(thread)
        self.unstored.clear()
        self.fold.conversation.mark_stored()

    def conclude(self, ending: Ending) -> Outcome:
        self._outcome = self._outcome or conclude(self.fold, self.over_limit or ending, timezone.now())
        return self._outcome

    def finish(self, ending: Ending) -> None:
        """Commit the whole outcome at once. Only then does the thread stop `running`."""
        outcome = self.conclude(ending)
        with changing(self.claim.thread_id) as thread:
            self.run.status, self.run.error = RunStatus(outcome.result), outcome.error
            self.claim.update(status=self.run.status, error=outcome.error, finished_at=timezone.now())
            self._store(thread)
            outcomes.apply(thread, self.run, self.fold, outcome)

    def _store(self, thread: Thread) -> None:
        now = timezone.now()
        Event.objects.bulk_create(
            Event(thread_id=thread.pk, run_id=self.run.pk, sequence=sequence, data=frame, at=now)
            for sequence, frame in self.unstored
            if sequence > thread.sequence  # a commit can succeed and still report an error
        )
        thread.sequence = self._sequence
        store.save_conversation(thread, self.fold.conversation)


def abort(claim: Claim, cause: str) -> Run:
    """End a run from what is stored of it, when nobody is reading its stream any more."""
    recording = Recording(claim)
    recording.finish(Ending(Transport.STOPPED if recording.run.sent_at else Transport.UNDELIVERED, cause))
    return recording.run
