"""After a reask, applying each earlier approval to the same call when the agent proposes it again."""

from collections.abc import Sequence

from approvals import audit
from approvals.access import THE_CONSOLE
from approvals.core.calls import CallStatus
from approvals.core.runs import RunKind
from approvals.core.votes import Action
from approvals.models import Batch, Item, Run, Vote
from approvals.review.items import core_item
from approvals.review.usable_approvals import Use, usable

from ..protocol.conversation import Conversation
from ..protocol.resume import recovery

_CARRIED = ("user", "in_person", "as_requester", "on_behalf_of", "rule", "rule_digest", "reason", "at")


def carry_over(batch: Batch, run: Run, items: Sequence[Item], conversation: Conversation) -> None:
    """Apply each unused approval once, to a call that the follow-up run proposed."""
    thread = batch.thread
    if run.kind == RunKind.MESSAGE:
        return
    follow_up = thread.runs.filter(turn=thread.turn, kind=RunKind.FOLLOW_UP).order_by("number").last()
    if follow_up is None:
        return
    standing = usable(thread, follow_up.item_ids, Use.RECOVER)
    # An approval was given to the agent at one address, and carries over to no other.
    approvals = {
        origin: each for origin, each in standing.items() if not origin.batch.has_agent_url_changed(run.agent_url)
    }
    used = set(Item.objects.filter(carried_from__in=approvals).values_list("carried_from", flat=True))
    # If the agent has reported on the earlier call after all, its approval is used too.
    unused = {
        origin: core_item(origin)
        for origin in approvals
        if origin.pk not in used and conversation.calls[origin.call_number or 0].status == CallStatus.NOT_RUN
    }
    for item in items:
        call = conversation.calls.get(item.call_number or 0)
        if call is None or call.run_number != follow_up.number or call.status != CallStatus.WAITING:
            continue
        asked = core_item(item)
        if origin := next((each for each, approved in unused.items() if recovery.carries_to(approved, asked)), None):
            del unused[origin]
            _copy_votes(origin, item, approvals[origin].counted)


def _copy_votes(origin: Item, item: Item, votes: Sequence[Vote]) -> None:
    item.carried_from = origin
    item.save(update_fields=["carried_from"])
    Vote.objects.bulk_create(
        Vote(item=item, action=Action.APPROVE, carried=True, **{name: getattr(vote, name) for name in _CARRIED})
        for vote in votes
    )
    data = {"item": str(item.pk), "carried_from": str(origin.pk), "tool": item.tool, "arguments": item.arguments}
    by = [vote.voter for vote in votes]
    audit.record(THE_CONSOLE, "item.approval_carried", item.batch.thread, **data, by=by)
