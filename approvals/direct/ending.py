"""How a request ends: when its last call does, when its time is up, when a reviewer stops it, or by a restore."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from uuid import UUID

from django.utils import timezone

from approvals import access, audit
from approvals.access import THE_CONSOLE, Actor
from approvals.calls import call_warnings, endings, findings, status, store
from approvals.calls.status import News, Proof
from approvals.common.errors import Conflict
from approvals.core.calls import NO_RUN, Call, CallStatus, EventRef, Sign
from approvals.core.findings import CHECK, Code, Finding
from approvals.models import Batch, BatchStatus, Permit, Request, Thread, ThreadStatus, ToolCall
from approvals.review import batches, saying_no
from approvals.threads.locking import lock_thread

_AT_ONCE = 100
_IN_FLIGHT = (CallStatus.WAITING, CallStatus.RUNNING)


def permits_due(batch: Batch) -> datetime:
    """Give the time after which the batch's approvals get no permit."""
    return (batch.submitted_at or batch.created_at) + _patience(batch.thread)


def _patience(thread: Thread) -> timedelta:
    return timedelta(seconds=thread.agent.permit_seconds)


def settle(batch: Batch, final_status: BatchStatus = BatchStatus.SETTLED) -> None:
    batches.set_status(batch, final_status)
    Request.objects.filter(thread=batch.thread_id).update(lapses_at=None)


def after_calls_ended(batch: Batch) -> None:
    """Put their endings on the trail, and settle the request if they were its last."""
    is_under_way = ToolCall.objects.filter(thread=batch.thread_id, status__in=_IN_FLIGHT).exists()
    if batch.status == BatchStatus.SUBMITTED and not is_under_way:
        settle(batch)  # The thread then comes to rest, which records the endings.
    else:
        endings.record(batch.thread)


def end_without_permit(thread: Thread, calls: Iterable[Call]) -> None:
    """End approved calls that can no longer get a permit, and warn of each. The caller stores them."""
    found: list[Finding] = []
    for call in calls:
        call.note(Sign.NO_PERMIT, EventRef(NO_RUN, source="guard"))
        status.rule_out(call, Proof.NO_PERMIT)
        found += call_warnings.without_permit(call)
    findings.raise_new(thread, None, None, found)


def lapse_those_due() -> None:
    due = Request.objects.filter(lapses_at__lte=timezone.now())
    for thread_id in list(due.values_list("thread", flat=True)[:_AT_ONCE]):
        lapse(thread_id)


def lapse(thread_id: UUID) -> None:
    """End the request's calls whose permit or receipt is overdue."""
    with lock_thread(thread_id) as thread:
        now = timezone.now()
        batch = thread.batches.get()
        calls = store.load_calls(thread)
        due = {number: permits_due(batch) for number, call in calls.items() if call.in_flight}
        for number, given_at in Permit.objects.filter(tool_call__thread=thread).values_list(
            "tool_call__number", "created_at"
        ):
            if number in due:
                due[number] = given_at + _patience(thread)
        if batch.status != BatchStatus.SUBMITTED:
            due = {}

        overdue = [calls[number] for number, moment in due.items() if moment <= now]
        started = [call for call in overdue if call.status == CallStatus.RUNNING]
        end_without_permit(thread, [call for call in overdue if call.status == CallStatus.WAITING])
        found: list[Finding] = []
        for call in started:
            status.move(call, News.SILENCE)
            found += call_warnings.about_call(call, known_faults={})
        findings.raise_new(thread, None, None, found)
        store.save_calls({thread: overdue})

        next_due = min((moment for moment in due.values() if moment > now), default=None)
        Request.objects.filter(thread=thread).update(lapses_at=next_due)
        after_calls_ended(batch)


def stop(*, actor: Actor, thread: Thread) -> Thread:
    """Take back the approvals whose calls have not begun. A reviewer can, and so can whoever asked."""
    with lock_thread(thread.pk) as thread:
        access.require_asker(actor, thread)
        if thread.status != ThreadStatus.RUNNING or not thread.calls.filter(status=CallStatus.WAITING).exists():
            raise Conflict(
                "not_running",
                "Nothing was taken back, because no approved call is still to begin. Any that has begun may still run.",
            )
        saying_no.say_no(actor.in_thread(thread), thread, [], withdraws=True)
        if not saying_no.has_asked(actor, thread):
            note_stopped(thread)
    return thread


def note_stopped(thread: Thread) -> None:
    """A reviewer has said no without a vote, which binds the rules in the job as a vote would."""
    Request.objects.filter(thread=thread).update(stopped_at=timezone.now())


def close_after_restore(thread: Thread) -> None:
    """Close an unsettled request of a restored backup. It may have been decided since, and its calls may have run."""
    batch = thread.batches.get()
    in_doubt = [call for call in store.load_calls(thread).values() if call.in_flight]
    found = []
    for call in in_doubt:
        status.move(call, News.RESTORE)
        happened = (
            f"The console was restored from a backup, in which {call_warnings.label(call)} had not ended. "
            "It may have been approved since, and may or may not have run."
        )
        advice = f"It will get no permit, because it could then run twice. {CHECK} before it is asked for again."
        found.append(Finding(Code.APPROVAL_UNCONFIRMED, f"call-{call.number}", [happened, advice], (), call.number))
    store.save_calls({thread: in_doubt})
    findings.raise_new(thread, None, None, found)
    audit.record(THE_CONSOLE, "batch.stalled_by_restore", thread, batch=str(batch.pk))
    settle(batch, BatchStatus.CLOSED)
