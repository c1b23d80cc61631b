"""What goes out without a reviewer: `may_submit` says which batches, and `decide` tries it on one that has opened."""

from collections.abc import Mapping, Sequence

from approvals.access import THE_CONSOLE
from approvals.calls import findings
from approvals.core.calls import Call
from approvals.core.findings import Code, Finding
from approvals.core.votes import Action, is_a_rule
from approvals.models import Batch, Item, Submitter, Vote

from . import rule_votes, sources, submit, tally
from .rules.repeats import ALREADY_RAN
from .rulings import ItemRuling

# An agent that goes on proposing calls that rules decide would otherwise never meet a person.
_SUBMITS_PER_TURN = 25


def decide(batch: Batch, items: Sequence[Item], calls: Mapping[int, Call]) -> None:
    """Let the rules vote on a batch that has just opened, and submit it if it then needs no person."""
    if not any(item.rule or item.carried_from_id for item in items):
        return
    rule_votes.approve(batch, items, calls)
    rule_votes.screen_for_requester(batch, items, calls)
    if tally.recount(items):
        batch.save_new_version()

    submits = 0
    if batch.number > 1:
        submits = batch.thread.batches.filter(turn=batch.turn, submitted_as=Submitter.RULES).count()
    if submits and any(ItemRuling.stored_on(item).reason_for_review == ALREADY_RAN for item in items):
        _warn_of_a_loop(batch, submits, "The agent now proposes a call that has already run.")
    if not may_submit(batch, items) or any(map(is_expired, items)):
        return

    if not any(is_a_rule(name) for item in items if item.decided for name in item.decided.by):
        submit.hand_over_if_possible(THE_CONSOLE, batch, items, Submitter.CARRY_OVER)
    elif submits < _SUBMITS_PER_TURN:
        submit.hand_over_if_possible(THE_CONSOLE, batch, items, Submitter.RULES)
    else:
        _warn_of_a_loop(batch, submits, "The agent is still asking.")


def may_submit(batch: Batch, items: Sequence[Item]) -> bool:
    """Say whether an open batch may be submitted by the console or its requester. The items must be freshly counted."""
    decisions = [item.decided for item in items if item.decided]
    if len(decisions) < len(items):
        return False
    if batch.approvals_need_a_reviewer and not all(decision.refuses for decision in decisions):
        return False

    in_time = [item for item in items if not is_expired(item)]
    if len(in_time) < len(items) and any(item.carried_from_id for item in in_time):
        return False  # Its reviewers approved it beside calls that are now cancelled.
    # Items that get one answer between them are left for people to look at.
    if not sources.of(batch).sharing_an_answer(batch, items).isdisjoint(in_time):
        return False
    # A reviewer can still change their vote, so only a reviewer submits it.
    by_reviewers = Vote.objects.filter(item__in=in_time, as_requester=False, carried=False, counts=True)
    return not by_reviewers.filter(user__isnull=False).exists()


def is_expired(item: Item) -> bool:
    """Only `deadlines` submits such items, because it records them and counts how often that happens."""
    return item.decided is not None and item.decided.action == Action.EXPIRE


def _warn_of_a_loop(batch: Batch, submits: int, sign: str) -> None:
    happened = f"Since the last message, rules have decided {submits} of this agent's batches with no person. {sign}"
    advice = "It may be going round in circles. Nothing more is sent until someone has looked, and submits this batch."
    found = Finding(Code.LOOP_STOPPED, f"batch-{batch.number}", [happened, advice], stalls=True)
    findings.raise_new(batch.thread, batch.run_id, batch, [found])
