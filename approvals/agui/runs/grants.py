"""A grant is one run's secret. With it, the agent's guard can ask for permits while the run lasts."""

import hashlib
import secrets
from collections.abc import Collection
from itertools import dropwhile
from urllib.parse import unquote

from approvals.calls import findings, status
from approvals.core.calls import Call, CallStatus, Sign
from approvals.core.values import storable
from approvals.models import Agent, Item, Permit, Run, RunStatus, Thread, ToolCall
from approvals.threads.locking import lock_for_progress

from ..protocol.conversation import Conversation
from ..protocol.outcome.guard_warnings import guard_missing
from . import claims, client_tools
from .claims import Claim

REQUEST_HEADER = "approval-console-grant"
RESPONSE_HEADER = "approval-console-guard"


def new_grant() -> str:
    return secrets.token_urlsafe(32)


def hashed(grant: str) -> str:
    return hashlib.sha256(grant.encode()).hexdigest()


def run_of(grant: str) -> Run | None:
    """Give the run that was sent with this grant, which may be over."""
    return Run.objects.filter(grant_hash=hashed(grant)).only("thread", "number", "turn").first()


def is_open(run: Run) -> bool:
    """The answer holds only while the caller has the thread's lock."""
    return run.status == RunStatus.SENT and not run.grant_ended


def tools_named(header: str) -> frozenset[str]:
    return frozenset(storable(unquote(name.strip())) for name in header.split(",")) - {""}


def note_guarded(claim: Claim, tools: Collection[str]) -> None:
    """Store what the run's response has named, for whoever ends the run if this process cannot."""
    with lock_for_progress([claim.thread_id]):
        claims.update_claimed([claim], guarded_tools=sorted(tools))


def end(claim: Claim, conversation: Conversation) -> None:
    """Give no more permits in this run, so that a call which has none now is certain not to run in it."""
    with lock_for_progress([claim.thread_id]) as [thread]:
        claims.update_claimed([claim], grant_ended=True)
        take_permits(thread, conversation)


def take_permits(thread: Thread, conversation: Conversation) -> None:
    """Bring the locked thread's permits and receipts into a conversation that a runner loaded before they came."""
    if thread.has_permits:
        waiting = [call.number for call in conversation.calls.values() if call.approved and not call.receipt]
        permits = Permit.objects.filter(tool_call__thread=thread, tool_call__number__in=waiting)
        columns = ("tool_call__number", "run__number", "run__turn", "tool_call__receipt", "voided")
        for number, run_number, turn, receipt, voided in permits.values_list(*columns):
            call = conversation.calls[number]
            if receipt:
                status.take_receipt(call, run_number, receipt)
            elif not voided:
                status.take_permit(call, run_number)
            elif call.status == CallStatus.UNCONFIRMED or not call.has(Sign.PERMIT_VOIDED):
                unguarded = may_have_run_unguarded(thread, call, run_number=run_number, turn=turn)
                status.void_permit(call, run_number, may_have_run_unguarded=unguarded)


def may_have_run_unguarded(thread: Thread, call: Call | ToolCall, *, run_number: int, turn: int) -> bool:
    """A voided permit says nothing of the turn's other runs since the approval, unless they were guarded too."""
    items = Item.objects.filter(tool_call__thread=thread, tool_call__number=call.number)
    item_ids = {str(pk) for pk in items.values_list("pk", flat=True)}
    sent = thread.runs.filter(turn=turn, sent_at__isnull=False).exclude(status=RunStatus.UNDELIVERED)
    in_order = sent.only("thread", "number", "item_ids", "guarded_tools").order_by("number")
    since_approval = dropwhile(lambda run: item_ids.isdisjoint(run.item_ids), in_order)
    return any(run.number != run_number and call.name not in run.guarded_tools for run in since_approval)


def note_on_agent(thread: Thread, run: Run, tools: Collection[str]) -> None:
    """Remember which tools the agent's latest reply named. That also makes them its own, and no client's."""
    agent: Agent = thread.agent
    if sorted(tools) != agent.guarded_tools:
        claims.note_on_agent(thread, guarded_tools=sorted(tools))
        client_tools.note_gated(agent, tools)
        if lost := set(agent.guarded_tools) - set(tools):
            findings.raise_new(thread, run.pk, None, [guard_missing(lost, f"run-{run.number}")])
