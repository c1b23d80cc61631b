"""Following a thread for one client, from any process, by reading what the runner has recorded."""

import math
import time

from django.conf import settings
from django.db.models import Min
from django.urls import reverse

from approvals.core.conversation import Conversation
from approvals.core.gateway.relay import Relay
from approvals.core.gateway.request import ClientRequest, review_id
from approvals.core.values import Json
from approvals.live.hub import hub
from approvals.models import BatchStatus, Event, Run, RunStatus, Thread, ThreadStatus
from approvals.services.review import recoveries
from approvals.services.setup import tokens
from approvals.services.threads import gateway, store
from approvals.services.threads.gateway import Admission

from . import reading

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

    def _rejoin(self, admission: Admission, received: int) -> None:
        thread = admission.thread
        runs = dict(thread.runs.filter(turn=thread.turn).values_list("pk", "number"))
        first = Event.objects.filter(run__in=runs).aggregate(first=Min("sequence"))["first"]
        self._sequence = min(first - 1, thread.sequence) if first else thread.sequence
        active = max(runs.values(), default=0) if thread.status == ThreadStatus.RUNNING else 0
        self.relay.join(
            admission.conversation,
            gateway.client_ids(thread),
            received=received,
            sequence=thread.sequence,
            run_number=active,
        )

    @property
    def held_for(self) -> float:
        """The seconds until the client's hold is over, or infinity if it is not being held."""
        return max(self._held_until - time.monotonic(), 0)

    def advance(self) -> bytes:
        """What the client has yet to get, a page at most. It may be repeated after a database error."""
        if self._held_at or time.monotonic() - self._checked_at > _RECHECK_SECONDS:
            if tokens.authenticate(self._authorization) is None:
                return self.break_off("signed_out", "The token is no longer valid.")
            self._checked_at = time.monotonic()
        thread = Thread.objects.only("version", "sequence", "status", "current_batch", "turn").get(pk=self.thread_id)
        page, with_calls = reading.next_page(thread, self._sequence, self._version, self.relay)
        self.relay.feed(page)
        self._sequence, self._version = page.sequence, thread.version if with_calls else self._version
        self.behind = page.sequence < thread.sequence
        if self.behind or thread.status == ThreadStatus.RUNNING:
            self._held_at, self._held_until = None, math.inf
        elif self._held_at != _pause_of(thread) or self.held_for == 0:
            self._finish_or_hold(thread)
        if hub.closing and not self.ended:  # so that the client can catch up from another process
            self._interrupt(thread, store.load_conversation(thread))
        return self.relay.drain()

    def break_off(self, code: str, message: str) -> bytes:
        self.relay.break_off(f"approval_console:{code}", message)
        self._end()
        return self.relay.drain()

    def _end(self) -> None:
        self.ended, self._held_until = True, math.inf

    def _finish_or_hold(self, thread: Thread) -> None:
        """No run is under way, and the client has had every event."""
        conversation, client_ids = store.load_conversation(thread), gateway.client_ids(thread)
        stalled = thread.batches.filter(status=BatchStatus.STALLED)
        recoverable = thread.status != ThreadStatus.BLOCKED or any(map(recoveries.offer, stalled))
        last_run = Run.objects.filter(thread=thread).select_related("thread").latest("number")
        if _pause_of(last_run.thread) != _pause_of(thread):  # it moved on while this was read
            self.behind = True
            return
        self.relay.last_run_was(last_run.number)
        if thread.status != ThreadStatus.IDLE and recoverable:
            self._hold(thread, conversation)
            return
        if thread.status != ThreadStatus.IDLE:
            cause = f" ({last_run.error})" if last_run.error else ""
            message = f"The thread is blocked{cause}. A reviewer must close its batch at {self._url}"
            self.relay.fail(conversation, client_ids, "approval_console:blocked", message)
        elif last_run.status in _FAILURES:
            message = f"The run failed: {last_run.error}"
            self.relay.fail(conversation, client_ids, f"approval_console:{last_run.status}", message)
        else:
            self.relay.finish(conversation, client_ids, given_up=last_run.status in _GIVEN_UP)
        self._end()

    def _hold(self, thread: Thread, conversation: Conversation) -> None:
        if self._held_at != _pause_of(thread):
            self._held_at, self._held_until = _pause_of(thread), time.monotonic() + self._hold_seconds
            self.relay.hold(conversation, gateway.client_ids(thread), self._review(thread))
        if self.held_for == 0:
            self._interrupt(thread, conversation)

    def _interrupt(self, thread: Thread, conversation: Conversation) -> None:
        interrupt_id = review_id(str(thread.pk), self._sequence)
        self.relay.interrupt(conversation, gateway.client_ids(thread), interrupt_id, self._review(thread))
        self._end()

    def _review(self, thread: Thread) -> Json:
        batch = thread.current_batch_id and str(thread.current_batch_id)
        return {"thread": str(thread.pk), "batch": batch, "status": thread.status, "url": self._url}


def _pause_of(thread: Thread) -> tuple[object, ...]:
    """What stays the same while reviewers vote, and differs from one pause to the next."""
    return thread.sequence, thread.status, thread.current_batch_id, thread.turn
