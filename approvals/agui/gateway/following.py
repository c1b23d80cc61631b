"""Following a thread for one client, from any process, by reading what the runner has recorded."""

import math
import time
from dataclasses import replace
from uuid import UUID

from django.conf import settings
from django.db.models import Min, QuerySet
from django.urls import reverse

from approvals.access import Actor
from approvals.accounts import tokens
from approvals.core.values import Json
from approvals.models import Batch, BatchStatus, ClientStop, Event, Run, RunStatus, Thread, ThreadStatus
from approvals.review import requester, saying_no
from approvals.threads.hub import hub

from ..protocol.conversation import Conversation
from ..protocol.relay.interrupts import confirm_id, confirm_interrupt, review_id, review_interrupt
from ..protocol.relay.recoveries import Recoveries
from ..protocol.relay.relay import Relay
from ..protocol.relay.request import ClientRequest
from ..runs import conversations, recoveries
from . import reading
from .admission import Admission, client_ids_of

_RECHECK_SECONDS = 5
_OF_THE_THREAD = ("version", "sequence", "status", "current_batch", "turn", "said_no", "batch_count", "has_stalled")
_FAILURES = (RunStatus.FAILED, RunStatus.CUT, RunStatus.UNDELIVERED)
_PAUSE_OF_A_RUN = ("thread__sequence", "thread__status", "thread__current_batch", "thread__turn")
_GIVEN_UP = (RunStatus.CANCELLED, RunStatus.PAUSED)  # On an idle thread, a pause is one whose batch was closed.


class Follower:
    def __init__(
        self,
        admission: Admission,
        request: ClientRequest,
        authorization: str,
        console_url: str,
        hold_seconds: int,
        *,
        statuses: bool,
        is_from_sign_on: bool,
    ) -> None:
        thread = admission.thread
        self.thread_id = thread.pk
        self._authorization = authorization
        self._hold_seconds = hold_seconds
        self.is_from_sign_on = is_from_sign_on  # Then its token is checked while a hold is quiet, too.
        self._url = console_url + reverse("web:thread", kwargs={"pk": thread.pk})
        # To answer a confirm interrupt with neither a yes nor a no is to keep waiting.
        self._put_off = {each.item for each in request.answers if each.verdict is None}
        self.relay = Relay(request, admission.conversation, settings.LIMITS, tells_statuses=statuses)
        self.ended = False
        self.behind = not admission.started
        self.admitted_at = (thread.version, thread.sequence)
        self._sequence = thread.sequence
        self._version = thread.version
        self._checked_at = time.monotonic()
        self._held_at: tuple[object, ...] | None = None
        self._held_until = math.inf
        self._told: Json = {}  # The last review event had this value.
        self._is_agent_unreachable = statuses and _undelivered_runs(thread.pk).exists()
        self._told_news = self._news(thread)
        if statuses and thread.status == ThreadStatus.RUNNING:  # The client can then say no before any pause.
            self.relay.tell_review(self._review(thread))
        if admission.started:
            self.relay.begin(admission.conversation)
        else:
            self._rejoin(admission, max((each.sequence for each in request.answers), default=0))

    def _rejoin(self, admission: Admission, received: int) -> None:
        thread = admission.thread
        runs = dict(thread.runs.filter(turn=thread.turn).values_list("pk", "number"))
        first = Event.objects.filter(run__in=runs).aggregate(first=Min("sequence"))["first"]
        if first:
            self._sequence = min(first - 1, thread.sequence)
        else:
            self._sequence = thread.sequence
        if thread.status == ThreadStatus.RUNNING:
            active = max(runs.values(), default=0)
        else:
            active = 0
        shown = self._recoveries(thread)
        self._learn_who_decided(thread, shown)
        self.relay.join(
            shown.conversation_as_shown(admission.conversation),
            client_ids_of(thread),
            received=received,
            sequence=thread.sequence,
            run_number=active,
        )

    @property
    def held_for(self) -> float:
        """Give the seconds until the client's hold is over, or infinity if it is not being held."""
        return max(self._held_until - time.monotonic(), 0)

    def advance(self) -> bytes:
        """Give what the client has yet to get, a page at most. It may be repeated after a database error."""
        if self._held_at or time.monotonic() - self._checked_at > _RECHECK_SECONDS:
            if tokens.authenticate(self._authorization) is None:
                return self.break_off("signed_out", "The token is no longer valid.")
            self._checked_at = time.monotonic()
        thread = self._read_thread()
        has_news = self.relay.tells_statuses and self._news(thread) != self._told_news
        # The requester may have answered in another request, or an admin may have changed a rule.
        may_differ = "confirm" in self._told and thread.version > self._version
        page, with_calls = reading.next_page(thread, self._sequence, self._version, self.relay)
        page.recoveries = self._recoveries(thread)  # They are read last, so that no retry among the calls is missed.
        self.relay.feed(page)
        self._sequence = page.sequence
        if with_calls:
            self._version = thread.version
        self.behind = page.sequence < thread.sequence
        if self.behind or thread.status == ThreadStatus.RUNNING:
            if has_news and not self.behind:
                self._tell_news(thread, page.recoveries)
            self._held_at = None
            self._held_until = math.inf
        elif self._held_at != _pause_of(thread) or self.held_for == 0 or may_differ or has_news:
            self._finish_or_hold(thread)
        if hub.closing and not self.ended:  # The client can then catch up from another process.
            conversation = self._recoveries(thread).conversation_as_shown(conversations.load_conversation(thread))
            self._interrupt(thread, conversation, [review_interrupt(self._review(thread))])
        return self.relay.drain()

    def break_off(self, code: str, message: str) -> bytes:
        self.relay.break_off(f"approval_console:{code}", message)
        self._end()
        return self.relay.drain()

    def _read_thread(self) -> Thread:
        thread = Thread.objects.only(*_OF_THE_THREAD).get(pk=self.thread_id)
        if self.relay.tells_statuses:
            is_running = thread.status == ThreadStatus.RUNNING
            self._is_agent_unreachable = is_running and _undelivered_runs(self.thread_id).exists()
        return thread

    def _news(self, thread: Thread) -> tuple[object, ...]:
        """Gather the facts whose change is told at once to a client that has asked for statuses."""
        return thread.status, thread.turn, thread.batch_count, thread.said_no, self._is_agent_unreachable

    def _tell_news(self, thread: Thread, shown: Recoveries) -> None:
        """Tell the statuses and the review while the agent is running."""
        conversation = conversations.load_conversation(thread)
        review = self._review(thread)
        self._learn_who_decided(thread, shown)
        self.relay.tell_statuses(shown.conversation_as_shown(conversation))
        self.relay.tell_review(review)
        self._told_news = self._news(thread)

    def _learn_who_decided(self, thread: Thread, shown: Recoveries) -> None:
        if self.relay.tells_statuses and thread.batch_count:
            self.relay.decided_by = reading.who_decided(thread, shown)

    def _recoveries(self, thread: Thread) -> Recoveries:
        if thread.has_stalled:
            return reading.recoveries_of(thread)
        return Recoveries()

    def _end(self) -> None:
        self.ended = True
        self._held_until = math.inf

    def _finish_or_hold(self, thread: Thread) -> None:
        """No run is under way, and the client has had every event."""
        conversation = conversations.load_conversation(thread)
        client_ids = client_ids_of(thread)
        recoverable = True
        if thread.status == ThreadStatus.BLOCKED:
            recoverable = any(map(recoveries.offer, thread.batches.filter(status=BatchStatus.STALLED)))
        shown = self._recoveries(thread)
        self._learn_who_decided(thread, shown)
        runs = Run.objects.filter(thread=thread)
        last_run = runs.values_list("number", "status", "error", *_PAUSE_OF_A_RUN, named=True).latest("number")
        if last_run[3:] != _pause_of(thread):  # It moved on while this was read.
            self.behind = True
            return
        self.relay.last_run_was(last_run.number)
        if thread.status != ThreadStatus.IDLE and recoverable:
            self._hold(thread, shown, conversation)
            return
        conversation = replace(shown, open_from=None).conversation_as_shown(conversation)
        if thread.status != ThreadStatus.IDLE:
            if self.relay.tells_statuses:  # No withdrawal ends a stall that has no recovery.
                self.relay.tell_review(self._review(thread) | {"onNo": ClientStop.NOTE})
            if last_run.error:
                cause = f" ({last_run.error})"
            else:
                cause = ""
            message = f"The thread is blocked{cause}. A reviewer must close its batch at {self._url}"
            self.relay.fail(conversation, client_ids, "approval_console:blocked", message)
        elif last_run.status in _FAILURES:
            message = f"The run failed: {last_run.error}"
            self.relay.fail(conversation, client_ids, f"approval_console:{last_run.status}", message)
        else:
            self.relay.finish(conversation, client_ids, given_up=last_run.status in _GIVEN_UP)
        self._end()

    def _hold(self, thread: Thread, shown: Recoveries, conversation: Conversation) -> None:
        batch = Batch.objects.select_related("thread__agent").get(pk=str(thread.current_batch_id))
        conversation = shown.conversation_as_shown(conversation)
        review = self._review(thread, batch)
        own = [
            (item, conversation.calls[shown.first_attempt(item.call_number or 0)], answer)
            for item, answer in requester.own_items(batch)
        ]
        if own:
            review["confirm"] = [
                {
                    "toolCallId": call.call_id,
                    "interruptId": confirm_id(str(thread.pk), self._sequence, item),
                    "message": item.message,
                    "answer": answer,
                }
                for item, call, answer in own
            ]
        if self.relay.tells_statuses:
            review["questions"] = reading.questions_in(batch, shown, conversation)
        if self._held_at != _pause_of(thread):
            self._held_at = _pause_of(thread)
            self._held_until = time.monotonic() + self._hold_seconds
            self.relay.hold(conversation, client_ids_of(thread), review)
        elif review != self._told:
            self.relay.tell_review(review)
        self._told, self._told_news = review, self._news(thread)
        unanswered = [(item, call) for item, call, answer in own if answer is None]
        if self.held_for > 0 and all(item.id in self._put_off for item, _ in unanswered):
            return
        confirms = [confirm_interrupt(review, self._sequence, item, call) for item, call in unanswered]
        self._interrupt(thread, conversation, confirms or [review_interrupt(review)])

    def _interrupt(self, thread: Thread, conversation: Conversation, interrupts: list[Json]) -> None:
        self.relay.interrupt(conversation, client_ids_of(thread), interrupts)
        self._end()

    def _review(self, thread: Thread, batch: Batch | None = None) -> Json:
        review: Json = {
            "thread": str(thread.pk),
            "batch": thread.current_batch_id and str(thread.current_batch_id),
            "status": thread.status,
            "since": batch and batch.created_at.isoformat(),
            "url": self._url,
            "interruptId": review_id(str(thread.pk), self._sequence, thread.turn),
        }
        if self.relay.tells_statuses:
            review["saidNo"] = bool(thread.said_no)
            review["onNo"] = _effect_of_a_no(thread)
            review["agentUnreachable"] = self._is_agent_unreachable
            review["questions"] = []
        return review


def _effect_of_a_no(thread: Thread) -> ClientStop:
    if saying_no.would_withdraw(Actor(thread.requester), thread):
        return ClientStop.WITHDRAW
    return ClientStop.NOTE


def _undelivered_runs(thread_id: UUID) -> QuerySet[Run]:
    """Find the run, if there is one, that waits for another attempt to reach the agent."""
    return Run.objects.filter(thread=thread_id, status=RunStatus.QUEUED).exclude(error="")


def _pause_of(thread: Thread) -> tuple[object, ...]:
    """Give what stays the same while reviewers vote, and differs from one pause to the next."""
    return thread.sequence, thread.status, thread.current_batch_id, thread.turn
