"""Storing a run as it streams: its events, and what they changed."""

from collections.abc import Collection, Mapping, Sequence
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from approvals.core import recovery, runs
from approvals.core.findings import agent_url_changed
from approvals.core.fold import Fold
from approvals.core.items import Answer
from approvals.core.limits import LimitExceeded
from approvals.core.outcome import Ending, Outcome, Transport, conclude
from approvals.core.runs import RELEASES
from approvals.core.values import Json, as_dicts, as_text
from approvals.models import Run, RunStatus, Thread, sealing
from approvals.models.prepared import prepared

from . import claims, client_tools, findings, outcomes, store, tally
from .changes import changing
from .claims import Claim
from .progress import progressing
from .recoveries import LAPSED


class Undeliverable(Exception):
    """The request must not, or cannot, be sent. The message says why."""


class Recording:
    """One claimed run. `flush` and `finish` may be repeated after a database error, and lose nothing."""

    def __init__(self, claim: Claim) -> None:
        self.claim = claim
        (self.run,) = _run(claim.run_id)
        self.request: Json = self.run.request
        self.fold = Fold(store.load_conversation(self.run.thread), self._core_run())
        self.sequence = self.run.thread.sequence
        self.unstored: list[tuple[int, str]] = []
        self._outcome: Outcome | None = None
        self.over_limit: Ending | None = None
        self.text_is_due = True  # whether a flush stores streamed text in its message, besides the events

    def _core_run(self) -> runs.Run:
        run, thread = self.run, self.run.thread
        decided, answers = store.decided_items(thread) if run.number > 1 else [], []
        if run.batch:
            sent = store.pick(decided, run.item_ids)
            as_decided = [Answer(item, item.decision) for item in sent if item.decision]
            answers = recovery.refusing(sent) if run.kind in RELEASES else as_decided
        tools = client_tools.permitted(
            thread.agent, (as_text(each.get("name")) for each in as_dicts(self.request.get("tools")))
        )
        dialect = run.batch.dialect if run.batch else thread.dialect
        return runs.Run(run.number, run.kind, thread.agent.rules, dialect, tools, answers, decided, run.stall)

    def clearance(self) -> dict[str, str]:
        """The headers to send, if the request may still go out. It may have waited for minutes."""
        thread = self.run.thread
        self._require_standing(thread)
        try:
            own = sealing.unseal(thread.agent.sealed_headers, "the agent's headers") or {}
            forwarded: dict[str, str] = {}
            if thread.agent.forward_headers:
                stored = sealing.unseal(thread.input.sealed_headers, "the client's headers") or {}
                forwarded = {
                    name: stored[name] for name in map(str.lower, thread.agent.forward_headers) if name in stored
                }
        except sealing.Unreadable as error:
            raise Undeliverable(str(error)) from None
        return {name.lower(): value for name, value in (*forwarded.items(), *own.items())}

    @transaction.atomic
    def mark_sent(self) -> None:
        """The last step before the request leaves. Connecting takes time, so the votes are counted once more."""
        run = self.run
        claims.mark_sent(self.claim, run)
        if run.batch:
            self._require_standing(Thread.objects.select_related("agent").get(pk=run.thread_id))
            if run.batch.was_asked_elsewhere(run.thread.agent.url):
                findings.raise_new(run.thread, run.pk, None, [agent_url_changed(f"run-{run.number}")])

    def _require_standing(self, thread: Thread) -> None:
        approvals = [answer.item.id for answer in self.fold.run.answers if not answer.decision.refuses]
        if self.run.batch and approvals and len(tally.standing(thread, self.run.batch, approvals)) < len(approvals):
            raise Undeliverable(LAPSED)

    def feed(self, frames: Sequence[str]) -> None:
        """Fold the frames. At a limit, what came before it is kept and the rest is dropped."""
        for frame in frames:
            if self.over_limit:
                return
            self.sequence += 1
            self.unstored.append((self.sequence, frame))
            try:
                self.fold.feed(frame, self.sequence)
            except LimitExceeded as error:
                self.stop(str(error))

    def stop(self, limit: str) -> None:
        self.over_limit = self.over_limit or Ending(Transport.STOPPED, limit)

    def flush(self) -> None:
        flush([self])

    def conclude(self, ending: Ending) -> Outcome:
        self._outcome = self._outcome or conclude(self.fold, self.over_limit or ending, timezone.now())
        return self._outcome

    def finish(self, ending: Ending) -> None:
        """Commit the whole outcome at once. Only then does the thread stop `running`."""
        outcome = self.conclude(ending)
        with changing(self.claim.thread_id) as thread:
            self.run.status, self.run.error = RunStatus(outcome.result), outcome.error
            self.claim.update(status=self.run.status, error=outcome.error, finished_at=timezone.now())
            _store({thread: self})
            outcomes.apply(thread, self.run, self.fold, outcome)


def flush(recordings: Collection[Recording]) -> None:
    """Store the progress of these runs in one transaction: of all, or if any claim is lost, of none."""
    by_thread = {recording.claim.thread_id: recording for recording in recordings}
    for recording in recordings:
        if recording.text_is_due:
            recording.fold.sync()
    with progressing(by_thread) as threads:
        claims.require_all([recording.claim for recording in recordings])
        _store({thread: by_thread[thread.pk] for thread in threads})
    for recording in recordings:
        recording.unstored.clear()
        recording.fold.conversation.mark_stored()


def _store(recordings: Mapping[Thread, Recording]) -> None:
    store.append_events(
        # A commit can succeed and still report an error, so some may be there already.
        (recording.run, [event for event in recording.unstored if event[0] > thread.sequence])
        for thread, recording in recordings.items()
    )
    store.save_conversations({thread: recording.fold.conversation for thread, recording in recordings.items()})
    for thread, recording in recordings.items():
        thread.sequence = recording.sequence


@prepared
def _run(run_id: UUID) -> QuerySet[Run]:
    return Run.objects.defer(None).select_related("thread__agent", "batch").filter(pk=run_id)


def abort(claim: Claim, cause: str) -> Run:
    """End a run from what is stored of it, when nobody is reading its stream any more."""
    recording = Recording(claim)
    recording.finish(Ending(Transport.STOPPED if recording.run.sent_at else Transport.UNDELIVERED, cause))
    return recording.run
