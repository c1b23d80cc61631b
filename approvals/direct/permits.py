"""The permit that a program takes just before it runs an approved call, and the receipt that it sends afterwards."""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from django.utils import timezone

from approvals import access, audit
from approvals.access import Actor
from approvals.calls import permits, status, store
from approvals.calls.pacing import paced_transaction
from approvals.calls.permits import PermitRefused
from approvals.calls.status import News
from approvals.common.errors import Conflict, Forbidden, NotFound
from approvals.core.calls import NO_RUN, CallStatus
from approvals.core.permits import Refusal
from approvals.core.values import Json
from approvals.core.votes import Action
from approvals.models import Item, Permit, Thread, ToolCall
from approvals.review import usable_approvals
from approvals.review.usable_approvals import Use
from approvals.threads.locking import locked_threads, saving_changes, saving_progress

from . import ending


def issue(*, actor: Actor, call_id: UUID, attempt: str) -> Permit:
    """Use the call's approval up. A repeat of the attempt gets the same permit, until the call has ended."""
    with _own_call(actor, call_id) as (thread, row):
        permit: Permit | None = getattr(row, "permit", None)
        if permit and permit.attempt == attempt and row.status == CallStatus.RUNNING:
            return permit
        if permit and not permit.voided:
            raise PermitRefused(Refusal.ALREADY_USED)
        if row.decision != Action.APPROVE:
            raise PermitRefused(Refusal.NOT_APPROVED)
        if row.status != CallStatus.WAITING:
            raise PermitRefused(Refusal.LAPSED)
        if access.may_use(actor, thread.agent) and _still_stands(thread, row):
            return _create(actor, thread, row, attempt)
        _end_as_lapsed(actor, thread, row)
    raise PermitRefused(Refusal.LAPSED)  # It is raised only now, so that the call's ending is committed.


def _still_stands(thread: Thread, row: ToolCall) -> bool:
    item_ids = list(Item.objects.filter(tool_call=row).values_list("pk", flat=True))
    standing = usable_approvals.usable(thread, item_ids, Use.PERMIT)
    return any(timezone.now() < ending.permits_due(item.batch) for item in standing)


def _create(actor: Actor, thread: Thread, row: ToolCall, attempt: str) -> Permit:
    with saving_progress([thread]):
        permit = permits.create(actor.in_thread(thread), thread, row, attempt)
        call = store.core_call(row)
        status.move(call, News.SENT)
        status.take_permit(call, NO_RUN)
        store.save_outcome(thread, row, call)
    return permit


def _end_as_lapsed(actor: Actor, thread: Thread, row: ToolCall) -> None:
    with saving_changes(thread):
        call = store.core_call(row)
        ending.end_without_permit(thread, [call])
        store.save_outcome(thread, row, call)
        data = {"call": str(row.pk), "tool": row.name, "arguments": row.arguments, "code": Refusal.LAPSED.code}
        audit.record(actor.in_thread(thread), "permit.refused", thread, **data)
        ending.after_calls_ended(thread.batches.get())


def record_receipt(*, actor: Actor, call_id: UUID, receipt: Json) -> ToolCall:
    """Take the program's word on how a permitted call ended, however late it comes."""
    with _own_call(actor, call_id) as (thread, row):
        permit: Permit | None = getattr(row, "permit", None)
        if permit is None:
            raise Conflict("no_permit", "The console has no permit for this call, so it takes no receipt.")
        if permits.is_repeat(row, receipt):
            return row
        if thread.erased_at:  # Nothing would erase the result again.
            receipt = {"status": receipt["status"], "result": None}
        with saving_changes(thread):
            call = permits.record_receipt(actor.in_thread(thread), thread, permit, receipt, NO_RUN)
            permits.update_findings(thread, None, [call])
            ending.after_calls_ended(thread.batches.get())
    return row


def void(*, actor: Actor, call_id: UUID, attempt: str) -> None:
    """The program will not start this call, whether or not its attempt has had a permit."""
    with _own_call(actor, call_id) as (thread, row):
        permit: Permit | None = getattr(row, "permit", None)
        is_unused = permit is None and row.decision == Action.APPROVE and row.status == CallStatus.WAITING
        is_this_attempts = permit is not None and permit.attempt == attempt and not permit.voided
        if not (is_unused or is_this_attempts):
            return
        with saving_changes(thread):
            call = store.core_call(row)
            if permit:
                call = permits.record_voided(actor.in_thread(thread), thread, permit, NO_RUN)
            if call.in_flight:
                ending.end_without_permit(thread, [call])
                store.save_outcome(thread, row, call)
            permits.update_findings(thread, None, [call])
            ending.after_calls_ended(thread.batches.get())


@contextmanager
def _own_call(actor: Actor, call_id: UUID) -> Iterator[tuple[Thread, ToolCall]]:
    """Lock the request that has this call, if the actor is who asked."""
    with paced_transaction():
        thread = locked_threads().filter(calls=call_id, request__isnull=False).first()
        if thread is None:
            raise NotFound
        access.require_asker(actor, thread)
        if thread.requester_id != actor.person.pk:
            raise Forbidden("permission_denied", "Only the user who made the request can run its calls.")
        yield thread, ToolCall.objects.select_related("permit").get(pk=call_id)
