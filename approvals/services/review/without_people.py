"""Deciding a batch that has just opened, as far as carried approvals and rules can, and submitting it if they can."""

from approvals.core import dialects
from approvals.core.conversation import Conversation
from approvals.core.outcome.findings import rules_stopped
from approvals.core.rules.repeats import ALREADY_RAN
from approvals.core.runs import RunKind
from approvals.core.votes import Action, is_a_rule
from approvals.models import Batch, Run

from ..threads import findings, store
from . import rule_votes, submit, tally
from .carry_over import carry_over
from .rulings import ItemRuling

# An agent that goes on proposing calls that rules decide would otherwise never meet a person.
_SUBMITS_PER_TURN = 25


def decide(batch: Batch, run: Run, conversation: Conversation) -> None:
    thread = batch.thread
    may_carry = run.kind != RunKind.MESSAGE and thread.runs.filter(turn=thread.turn, kind=RunKind.FOLLOW_UP).exists()
    if not (may_carry or thread.agent.rules):
        return
    items = list(batch.items.all())
    if may_carry:
        carry_over(batch, items, conversation)
    rule_votes.approve(batch, items, conversation)
    if tally.recount(items):
        batch.save_new_version()
    by_rules = any(is_a_rule(name) for item in items if item.decided for name in item.decided.by)
    submits = thread.batches.filter(turn=batch.turn, by_rules=True).count() if thread.agent.rules else 0
    if submits and any(ItemRuling.stored_on(item).why_people == ALREADY_RAN for item in items):
        findings.raise_new(thread, run.pk, batch, [rules_stopped(submits, f"batch-{batch.number}", repeats=True)])
    keys = {dialects.named(batch.dialect).answer_key(store.core_item(item)) for item in items}
    # Items that get one answer between them are left for people to look at, and expired ones for expiry.
    if not all(item.decided and item.decided.action != Action.EXPIRE for item in items) or len(keys) < len(items):
        return
    if by_rules and submits >= _SUBMITS_PER_TURN:
        findings.raise_new(thread, run.pk, batch, [rules_stopped(submits, f"batch-{batch.number}", repeats=False)])
        return
    batch.by_rules = by_rules
    submit.queue_if_possible(batch, items)
