"""Following a thread for one client, from any process, by reading what the runner has recorded."""

import math
import time

from django.conf import settings
from django.db.models import Min
from django.urls import reverse

from approvals.core.conversation import Conversation
from approvals.core.relay.request import ClientRequest, review_id
from approvals.core.relay.run import Relay
from approvals.core.relay.sifting import Said
from approvals.core.values import Json
from approvals.live.hub import hub
from approvals.models import Batch, BatchStatus, Event, Run, RunStatus, Thread, ThreadStatus
from approvals.services import accounts, gateway, recoveries, store
from approvals.services.gateway import Admission

from . import reading
from .reading import Standing

_RECHECK_SECONDS = 5
_FAILURES = (RunStatus.FAILED, RunStatus.CUT, RunStatus.UNDELIVERED)
_GIVEN_UP = (RunStatus.CANCELLED, RunStatus.PAUSED)  # on an idle thread, a pause is one whose batch was closed


class Follower:
    def __init__(
        self, admission: Admission, request: ClientRequest, authorization: str, console_url: str, hold_seconds: int
    ) -> None:
        thread = admission.thread
        self.thread_id, self._authorization, self._hold_seconds = thread.pk, authorization, hold_seconds
        self._url = console_url + reverse("web:thread", kwargs={"pk": thread.pk})
        self.relay = Relay(request, admission.conversation, settings.LIMITS)
        self.ended, self.behind = False, not admission.started
        self.admitted_at = (thread.version, thread.sequence)
        self._sequence, self._version = thread.sequence, thread.version
        self._checked_at = time.monotonic()
        self._held_at: tuple[object, ...] | None = None
        self._held_until = math.inf
        if admission.started:
            self.relay.begin(admission.conversation)
        else:
            self._rejoin(admission, request.held_at.get(str(thread.pk), 0))

    def _rejoin(self, admission: Admission, heard: int) -> None:
        thread = admission.thread
        runs = dict(thread.runs.filter(turn=thread.turn).values_list("pk", "number"))
        first = Event.objects.filter(run__in=runs).aggregate(first=Min("sequence"))["first"]
        self._sequence = min(first - 1, thread.sequence) if first else thread.sequence
        active = max(runs.values(), default=0) if thread.status == ThreadStatus.RUNNING else 0
        self.relay.join(
            admission.conversation, admission.said, heard=heard, sequence=thread.sequence, run_number=active
        )

    @property
    def held_for(self) -> float:
        """The seconds until the hold is over, which are endless while there is none."""
        return max(self._held_until - time.monotonic(), 0)

    def advance(self) -> bytes:
        """What the client has yet to get, a page at most. It may be repeated after a database error."""
        if self._held_at or time.monotonic() - self._checked_at > _RECHECK_SECONDS:
            if accounts.authenticate(self._authorization) is None:
                return self.break_off("signed_out", "The token is no longer valid.")
            self._checked_at = time.monotonic()
        standing = reading.standing(self.thread_id)
        page, with_calls = reading.read(standing, self._sequence, self._version, self.relay)
        self.relay.feed(page)
        self._sequence, self._version = page.sequence, standing.version if with_calls else self._version
        self.behind = page.sequence < standing.sequence
        if self.behind or standing.status == ThreadStatus.RUNNING:
            self._held_at, self._held_until = None, math.inf
        elif self._held_at != standing.pause or self.held_for == 0:
            self._rest(standing)
        if hub.closing and not self.ended:  # so that the client can catch up from another process
            self._interrupt(*self._load(), standing)
        return self.relay.drain()

    def break_off(self, code: str, message: str) -> bytes:
        self.relay.break_off(f"approval_console:{code}", message)
        self._end()
        return self.relay.drain()

    def _end(self) -> None:
        self.ended, self._held_until = True, math.inf

    def _load(self) -> tuple[Conversation, Said]:
        thread = Thread(pk=self.thread_id)
        return store.load_conversation(thread), gateway.load_said(thread)

    def _rest(self, standing: Standing) -> None:
        """No run is under way, and the client has had every event."""
        conversation, said = self._load()
        last = reading.last_run.first(self.thread_id)
        recoverable = standing.status != ThreadStatus.BLOCKED or any(
            map(recoveries.offer, Batch.objects.filter(thread=self.thread_id, status=BatchStatus.STALLED))
        )
        if reading.standing(self.thread_id).pause != standing.pause:  # it moved on while this was read
            self.behind = True
            return
        self.relay.last_run_was(last and last.number)
        if standing.status == ThreadStatus.IDLE:
            self._finish(conversation, said, last)
        elif recoverable:
            self._hold(conversation, said, standing)
        else:
            cause = f" ({last.error})" if last and last.error else ""
            message = f"The thread is blocked{cause}. A reviewer must close its batch at {self._url}"
            self.relay.fail(conversation, said, "approval_console:blocked", message)
            self._end()

    def _finish(self, conversation: Conversation, said: Said, last: Run | None) -> None:
        if last and last.status in _FAILURES:
            self.relay.fail(conversation, said, f"approval_console:{last.status}", f"The run failed: {last.error}")
        else:
            self.relay.finish(conversation, said, given_up=last is not None and last.status in _GIVEN_UP)
        self._end()

    def _hold(self, conversation: Conversation, said: Said, standing: Standing) -> None:
        if self._held_at != standing.pause:
            self._held_at, self._held_until = standing.pause, time.monotonic() + self._hold_seconds
            self.relay.hold(conversation, said, self._review(standing))
        if self.held_for == 0:
            self._interrupt(conversation, said, standing)

    def _interrupt(self, conversation: Conversation, said: Said, standing: Standing) -> None:
        self.relay.interrupt(conversation, said, review_id(str(self.thread_id), self._sequence), self._review(standing))
        self._end()

    def _review(self, standing: Standing) -> Json:
        batch = standing.batch_id and str(standing.batch_id)
        return {"thread": str(self.thread_id), "batch": batch, "status": standing.status, "url": self._url}
