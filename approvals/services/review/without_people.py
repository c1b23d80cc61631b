"""What goes out without a reviewer: `may_submit` says which batches, and `decide` tries it on one that has opened."""

from collections import Counter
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
    if not may_submit(batch, items) or has_expired_items(items):
        return
    if by_rules and submits >= _SUBMITS_PER_TURN:
        findings.raise_new(thread, run.pk, batch, [rules_stopped(submits, f"batch-{batch.number}", repeats=False)])
        return
    batch.by_rules = by_rules
    submit.queue_if_possible(batch, items)


def may_submit(batch: Batch, items: Sequence[Item]) -> bool:
    """Say whether an open batch may be submitted by the console or its requester. The items must be freshly counted."""
    decisions = [item.decided for item in items if item.decided]
    if len(decisions) < len(items):
        return False
    if batch.approvals_need_a_reviewer and not all(decision.refuses for decision in decisions):
        return False

    in_time = [item for item in items if not has_expired_items([item])]
    if len(in_time) < len(items) and any(item.carried_from_id for item in in_time):
        return False  # its reviewers approved it beside calls that are now cancelled
    # Items that get one answer between them are left for people to look at.
    dialect = dialects.named(batch.dialect)
    keys = {item: dialect.answer_key(store.core_item(item)) for item in items}
    sharing = Counter(keys.values())
    if any(sharing[keys[item]] > 1 for item in in_time):
        return False
    # A reviewer can still change their vote, so only a reviewer submits it.
    by_reviewers = Vote.objects.filter(item__in=in_time, as_requester=False, carried=False, counts=True)
    return not by_reviewers.exclude(user=None).exists()


def has_expired_items(items: Sequence[Item]) -> bool:
    """Only `expiry` submits such items, because it records them and counts how often that happens."""
    return any(item.decided and item.decided.action == Action.EXPIRE for item in items)
