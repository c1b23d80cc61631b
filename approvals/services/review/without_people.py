"""Deciding a batch that has just opened, as far as carried approvals and rules can, and submitting it if they can."""

from collections.abc import Sequence

from approvals.core import dialects
from approvals.core.conversation import Conversation
from approvals.core.outcome.findings import rules_stopped
from approvals.core.rules.repeats import ALREADY_RAN
from approvals.core.runs import RunKind
from approvals.core.votes import Action, is_a_rule
from approvals.models import Batch, Item, Run, Vote

from ..threads import findings, store
from . import rule_votes, submit, tally
from .carry_over import carry_over
from .rulings import ItemRuling

# An agent that goes on proposing calls that rules decide would otherwise never meet a person.
_SUBMITS_PER_TURN = 25


def decide(batch: Batch, run: Run, conversation: Conversation) -> None:
    thread = batch.thread
    may_carry = run.kind != RunKind.MESSAGE and thread.runs.filter(turn=thread.turn, kind=RunKind.FOLLOW_UP).exists()
    has_a_rule_matched = bool(thread.agent.rules) and batch.items.exclude(rule="").exists()
    if not (may_carry or has_a_rule_matched):
        return
    items = list(batch.items.all())
    if may_carry:
        carry_over(batch, items, conversation)
    rule_votes.approve(batch, items, conversation)
    rule_votes.screen_for_requester(batch, items, conversation)
    if tally.recount(items):
        batch.save_new_version()
    by_rules = any(is_a_rule(name) for item in items if item.decided for name in item.decided.by)
    submits = thread.batches.filter(turn=batch.turn, by_rules=True).count() if thread.agent.rules else 0
    if submits and any(ItemRuling.stored_on(item).why_people == ALREADY_RAN for item in items):
        findings.raise_new(thread, run.pk, batch, [rules_stopped(submits, f"batch-{batch.number}", repeats=True)])
    if not _is_ready(batch, items):
        return
    if by_rules and submits >= _SUBMITS_PER_TURN:
        findings.raise_new(thread, run.pk, batch, [rules_stopped(submits, f"batch-{batch.number}", repeats=False)])
        return
    batch.by_rules = by_rules
    submit.queue_if_possible(batch, items)


def needs_no_reviewer(batch: Batch, items: Sequence[Item]) -> bool:
    """Whether it can be submitted, and holds no reviewer's vote. They can change theirs, so only they submit those."""
    by_reviewers = Vote.objects.filter(item__batch=batch, as_requester=False, carried=False).exclude(user=None)
    return _is_ready(batch, items) and not by_reviewers.filter(counts=True).exists()


def _is_ready(batch: Batch, items: Sequence[Item]) -> bool:
    """Items that get one answer between them are left for people to look at, and expired ones for expiry."""
    if not all(item.decided and item.decided.action != Action.EXPIRE for item in items):
        return False
    keys = {dialects.named(batch.dialect).answer_key(store.core_item(item)) for item in items}
    return len(keys) == len(items) and not goes_against_a_no(batch, items)


def goes_against_a_no(batch: Batch, items: Sequence[Item]) -> bool:
    """Once someone has said no, only a reviewer can submit an approval."""
    return bool(batch.thread.said_no) and not all(item.decided and item.decided.refuses for item in items)
