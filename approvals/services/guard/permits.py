"""A permit is the single use of one approval. The guard asks for it just before the tool runs."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet

from approvals.core.calls import CallStatus
from approvals.core.outcome.findings import Code
from approvals.core.outcome.guard_findings import blocked_by_guard
from approvals.core.permits import Attempt, Refusal, delivered_items
from approvals.core.values import Json, storable
from approvals.core.votes import Action
from approvals.models import Item, Permit, Run, RunStatus, Thread, ToolCall

from .. import audit
from ..access import THE_CONSOLE
from ..errors import ApplicationError
from ..threads import findings
from ..threads.locking import locked_threads, saving_changes
from . import grants, receipts

_MAY_STILL_RUN = (CallStatus.RUNNING, CallStatus.WAITING, CallStatus.UNCONFIRMED)
_OF_A_RUN = ("thread", "number", "turn", "kind", "status", "item_ids", "grant_ended", "voided_attempts")
_WARNINGS_PER_RUN = 20  # an agent that is stuck in a loop must not fill the thread with them
_VOIDED_PER_RUN = 1000


class PermitRefused(ApplicationError):
    """`approved` has the arguments of each approval of this tool that is still to be used."""

    def __init__(self, refusal: Refusal, approved: Sequence[Json]) -> None:
        super().__init__(refusal, f"{refusal.reason.capitalize()}.")
        self.status, self.approved = 403 if refusal == Refusal.NOT_APPROVED else 409, approved


def issue(*, run: Run, attempt: Attempt, tentative: bool = False) -> Permit:
    """Raises `PermitRefused`, after storing a warning. A `tentative` attempt will be made again, so it stores none."""
    with transaction.atomic():
        thread = locked_threads().get(pk=run.thread_id)
        runs = list(thread.runs.filter(turn=run.turn).only(*_OF_A_RUN).order_by("number"))
        run = runs[runs.index(run)]
        if attempt.id in (run.voided_attempts or ()):
            raise PermitRefused(Refusal.VOIDED, [])
        outcome, unused = _decide(thread, run, runs, attempt) if grants.is_open(run) else (Refusal.GRANT_ENDED, [])
        if isinstance(outcome, Permit):
            return outcome
        if not (tentative or outcome == Refusal.VOIDED):  # to try again after a timeout is no fault
            _warn(thread, run, attempt, outcome)
    raise PermitRefused(outcome, [call.arguments or {} for call in unused if isinstance(call.arguments or {}, dict)])


@transaction.atomic
def void(*, run: Run, attempt_id: str) -> None:
    """The guard has stopped waiting, and will not start the tool. Its request may come before this or after."""
    thread = locked_threads().get(pk=run.thread_id)
    run = thread.runs.only(*_OF_A_RUN).get(pk=run.pk)
    if permit := run.permits.filter(attempt=attempt_id, voided=False).first():
        receipts.record_voided(thread, run, permit)
    if grants.is_open(run):
        run.voided_attempts = [*(run.voided_attempts or ()), attempt_id][-_VOIDED_PER_RUN:]
        run.save(update_fields=["voided_attempts"])


def _decide(thread: Thread, run: Run, runs: list[Run], attempt: Attempt) -> tuple[Permit | Refusal, list[ToolCall]]:
    """Also returns the calls of this tool that this attempt could have a permit for, had it their arguments."""
    items = list(_approved_items(thread, run).filter(tool_call__name=storable(attempt.tool)))
    calls = [call for item in items if (call := item.tool_call)]
    permits = {call: permit for call in calls if (permit := getattr(call, "permit", None))}
    for call, permit in permits.items():
        if (permit.run_id, permit.attempt) == (run.pk, attempt.id):
            return permit if attempt.is_of(call.arguments) else Refusal.ALREADY_USED, [call]
    delivered = delivered_items((each.kind, each.item_ids) for each in runs if each.status != RunStatus.UNDELIVERED)
    unused = [
        call
        for item, call in zip(items, calls, strict=True)
        if str(item.pk) in delivered and call not in permits and call.status in _MAY_STILL_RUN
    ]
    if match := next((call for call in unused if attempt.is_of(call.arguments)), None):
        return _create(thread, run, match, attempt), unused
    used = [call for call in calls if (call in permits or call.ran) and attempt.is_of(call.arguments)]
    if not used:
        return Refusal.NOT_APPROVED, unused
    never_started = any(not call.ran and permits[call].voided for call in used)
    return Refusal.VOIDED if never_started else Refusal.ALREADY_USED, unused


def _approved_items(thread: Thread, run: Run) -> QuerySet[Item]:
    """Those of the run's turn. Of two equal calls, the agent means the one that it proposed in the later run."""
    items = Item.objects.filter(batch__thread=thread, batch__turn=run.turn, tool_call__decision=Action.APPROVE)
    needed = [f"tool_call__{name}" for name in ("name", "status", "argument_sources", "edited_arguments", "permit")]
    return items.select_related("tool_call__permit").only(*needed).order_by("-tool_call__run_number", "call_number")


def _create(thread: Thread, run: Run, call: ToolCall, attempt: Attempt) -> Permit:
    permit = Permit.objects.create(tool_call=call, run=run, attempt=attempt.id)
    if not thread.has_permits:
        Thread.objects.filter(pk=thread.pk).update(has_permits=True)
    data = {"permit": str(permit.pk), "call": str(call.pk), "run": str(run.pk)}
    audit.record(THE_CONSOLE, "permit.issued", thread, **data, tool=call.name, arguments=call.arguments)
    return permit


def _warn(thread: Thread, run: Run, attempt: Attempt, refusal: Refusal) -> None:
    if thread.findings.filter(run=run, code=Code.BLOCKED_BY_GUARD).count() >= _WARNINGS_PER_RUN:
        return
    calls = dict.fromkeys(call for item in _approved_items(thread, run) if (call := item.tool_call))
    approved = [(call.name, call.arguments, hasattr(call, "permit")) for call in calls]
    with saving_changes(thread):
        if findings.raise_new(thread, run.pk, None, [blocked_by_guard(attempt, refusal, approved, run.number)]):
            data = {"run": str(run.pk), "tool": attempt.tool, "arguments": attempt.arguments, "code": refusal}
            audit.record(THE_CONSOLE, "permit.refused", thread, **data)
