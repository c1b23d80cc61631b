"""Answering the guard of a run: which approval a call may use, and where its receipt belongs."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache, partial
from uuid import UUID

from django.db.models import Q, QuerySet

from approvals import audit
from approvals.access import THE_CONSOLE
from approvals.calls import endings, findings, permits
from approvals.calls.pacing import paced_transaction
from approvals.calls.permits import PermitRefused
from approvals.common.errors import NotFound
from approvals.core.calls import Call, CallStatus
from approvals.core.findings import Code
from approvals.core.masks import Place
from approvals.core.permits import Refusal
from approvals.core.runs import RESENDS, RunKind
from approvals.core.values import Json, storable
from approvals.core.votes import Action
from approvals.models import BatchStatus, Item, Permit, Run, RunStatus, Thread, ThreadStatus, ToolCall
from approvals.presenting import secrets
from approvals.review.usable_approvals import Use, are_usable
from approvals.threads.locking import locked_threads, saving_changes, saving_progress

from ..protocol.attempts import Approvals, Attempt, as_arguments
from ..protocol.outcome.guard_warnings import blocked_by_guard
from . import grants

_MAY_STILL_RUN = (CallStatus.RUNNING, CallStatus.WAITING, CallStatus.UNCONFIRMED)
_RAN = (CallStatus.EXECUTED, CallStatus.FAILED)
_OF_A_RUN = ("thread", "number", "turn", "status", "grant_ended", "voided_attempts")
_OF_A_CALL = ("thread", "number", "name", "argument_sources", "edited_arguments")
_RUNS_REMEMBERED = 256
_WARNINGS_PER_RUN = 20  # An agent that is stuck in a loop must not fill the thread with them.
_VOIDED_PER_RUN = 1000


def issue(*, run: Run, attempt: Attempt, tentative: bool = False) -> Permit:
    """This raises `PermitRefused`, after storing a warning.

    A `tentative` attempt will be made again, so it stores none.
    """
    with paced_transaction():
        thread = locked_threads().get(pk=run.thread_id)
        run = thread.runs.only(*_OF_A_RUN).get(pk=run.pk)
        outcome = _decide(thread, run, attempt)
        if isinstance(outcome, Permit):
            return outcome
        if not (tentative or outcome == Refusal.VOIDED):  # To try again after a timeout is no fault.
            _warn(thread, run, attempt, outcome)
    raise PermitRefused(outcome)


def still_approved(*, run: Run, attempt: Attempt) -> list[Json]:
    """Give the arguments with which a refused attempt could have a permit. This can be long, so it takes no lock."""
    run = Run.objects.only(*_OF_A_RUN).get(pk=run.pk)
    if not grants.is_open(run) or attempt.id in (run.voided_attempts or ()):
        return []
    calls = _permitted(run, attempt) or _unused(run, _approvals(run.pk).delivered).filter(name=storable(attempt.tool))
    return [arguments for call in calls if (arguments := as_arguments(call.arguments)) is not None]


@paced_transaction()
def void(*, run: Run, attempt_id: str) -> None:
    """The guard has stopped waiting, and will not start the tool. Its request may come before this or after."""
    thread = locked_threads().get(pk=run.thread_id)
    run = thread.runs.only(*_OF_A_RUN).get(pk=run.pk)
    if permit := run.permits.filter(attempt=attempt_id, voided=False).first():
        unguarded = grants.may_have_run_unguarded(thread, permit.tool_call, run_number=run.number, turn=run.turn)
        _store(
            thread,
            run,
            partial(permits.record_voided, THE_CONSOLE, thread, permit, run.number, may_have_run_unguarded=unguarded),
        )
    if grants.is_open(run):
        run.voided_attempts = [*(run.voided_attempts or ()), attempt_id][-_VOIDED_PER_RUN:]
        run.save(update_fields=["voided_attempts"])


@paced_transaction()
def record_receipt(*, run: Run, permit_id: UUID, receipt: Json) -> None:
    """Take a receipt, which may come after the run has ended."""
    thread = locked_threads().get(pk=run.thread_id)
    permit = Permit.objects.filter(pk=permit_id, run=run).select_related("tool_call").first()
    if permit is None:
        raise NotFound("This grant took no such permit.")
    if not permits.is_repeat(permit.tool_call, receipt):
        _store(thread, run, partial(permits.record_receipt, THE_CONSOLE, thread, permit, receipt, run.number))


def _store(thread: Thread, run: Run, change_call: Callable[[], Call]) -> None:
    """Change one call of the locked thread, and store whatever follows from that."""
    if thread.status == ThreadStatus.RUNNING:  # The findings and the trail follow when the run ends.
        with saving_progress([thread]):
            change_call()
        return
    with saving_changes(thread):
        permits.update_findings(thread, run.pk, [change_call()])
        endings.record(thread)
        batch = thread.current_batch
        if batch and batch.status == BatchStatus.STALLED:  # What its recovery would send may have changed.
            batch.save_new_version()


def _decide(thread: Thread, run: Run, attempt: Attempt) -> Permit | Refusal:
    """The caller must hold the thread's lock. This reads the arguments of one call, however large the batch is."""
    if attempt.id in (run.voided_attempts or ()):
        return Refusal.VOIDED
    if not grants.is_open(run):
        return Refusal.GRANT_ENDED
    if repeated := _permitted(run, attempt).first():
        if attempt.is_of(repeated.arguments):
            return repeated.permit
        return Refusal.ALREADY_USED
    approvals = _approvals(run.pk)
    matching = approvals.matching(attempt)
    has_lapsed = False
    for number in _unused(run, matching & approvals.delivered.keys()).values_list("number", flat=True):
        if are_usable(thread, approvals.delivered[number], Use.PERMIT):
            return permits.create(
                THE_CONSOLE, thread, thread.calls.only(*_OF_A_CALL).get(number=number), attempt.id, run.pk
            )
        has_lapsed = True
    if has_lapsed:
        return Refusal.LAPSED
    calls = thread.calls.filter(number__in=matching)
    if calls.filter(permit__voided=True).exclude(status__in=_RAN).exists():
        return Refusal.VOIDED
    if calls.filter(Q(permit__isnull=False) | Q(status__in=_RAN)).exists():
        return Refusal.ALREADY_USED
    return Refusal.NOT_APPROVED


def _permitted(run: Run, attempt: Attempt) -> QuerySet[ToolCall]:
    """Give the call for which this very attempt has had a permit, if it has."""
    calls = ToolCall.objects.filter(permit__run=run, permit__attempt=attempt.id, name=storable(attempt.tool))
    return calls.only(*_OF_A_CALL)


def _unused(run: Run, numbers: Collection[int]) -> QuerySet[ToolCall]:
    """Of two equal calls, the agent means the one that it proposed in the later run, so that comes first."""
    calls = ToolCall.objects.filter(thread=run.thread_id, number__in=numbers, permit=None, status__in=_MAY_STILL_RUN)
    return calls.only(*_OF_A_CALL).order_by("-run_number", "number")


@lru_cache(maxsize=_RUNS_REMEMBERED)
def _approvals(run_id: UUID) -> Approvals:
    """Give the approvals of an open run's turn.

    A process can remember them, because nothing is decided in a thread while its run is open. Which of them have been
    used, and whether they still count, is never remembered.
    """
    run = Run.objects.only(*_OF_A_RUN).get(pk=run_id)
    runs = Run.objects.filter(thread=run.thread_id, turn=run.turn).exclude(status=RunStatus.UNDELIVERED)
    delivered = _delivered_items(runs.order_by("number").values_list("kind", "item_ids"))
    approvals = Approvals()
    for item in _approved_items(run):
        if call := item.tool_call:
            approvals.add(call.number, call.name, call.arguments)
            if str(item.pk) in delivered:
                approvals.delivered.setdefault(call.number, []).append(str(item.pk))
    return approvals


def _delivered_items(runs: Iterable[tuple[str, Sequence[str]]]) -> set[str]:
    """Give the ids of the items whose decisions stand, given the kind and items of each run of a turn, in order.

    A recovery that rejects a batch, or asks for calls again, takes back every approval that came before it.
    """
    delivered: set[str] = set()
    for kind, item_ids in runs:
        if kind == RunKind.RESUME or kind in RESENDS:
            delivered = {*delivered, *item_ids}
        else:
            delivered = set()
    return delivered


def _approved_items(run: Run) -> QuerySet[Item]:
    """Give those of the run's turn, with the calls of later runs first."""
    items = Item.objects.filter(batch__thread=run.thread_id, batch__turn=run.turn, tool_call__decision=Action.APPROVE)
    needed = [f"tool_call__{name}" for name in (*_OF_A_CALL, "permit")]
    return items.select_related("tool_call__permit").only(*needed).order_by("-tool_call__run_number", "call_number")


def _warn(thread: Thread, run: Run, attempt: Attempt, refusal: Refusal) -> None:
    if thread.findings.filter(run=run, code=Code.BLOCKED_BY_GUARD).count() >= _WARNINGS_PER_RUN:
        return
    calls = dict.fromkeys(call for item in _approved_items(run) if (call := item.tool_call))
    approved = [(call.name, call.arguments, hasattr(call, "permit")) for call in calls]
    with saving_changes(thread):
        secrets.learn(thread, [Place(attempt.tool, attempt.arguments)])
        if findings.raise_new(thread, run.pk, None, [blocked_by_guard(attempt, refusal, approved, run.number)]):
            data = {"run": str(run.pk), "tool": attempt.tool, "arguments": attempt.arguments, "code": refusal}
            audit.record(THE_CONSOLE, "permit.refused", thread, **data)
