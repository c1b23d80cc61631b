"""Showing a reviewer the true values behind masks. Nobody approves what a mask has kept them from reading."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from approvals import access, audit
from approvals.access import Actor
from approvals.common.errors import Conflict
from approvals.core.masks import Masks
from approvals.core.values import readable
from approvals.models import AuditEntry, Item, Thread, ToolCall, Vote
from approvals.presenting import secrets
from approvals.threads.locking import lock_thread

from .rulings import open_calls

_REVEALED = "call.revealed"


@dataclass(frozen=True)
class Revealed:
    arguments: Any
    argument_sources: dict[str, str]
    result: Any
    before: Any
    facts: Any
    message: str
    votes: list[Vote]  # Each has an edit or an answer.
    open_calls: list[ToolCall]  # An item that names no call stands for these.


def reveal_call(*, actor: Actor, call: ToolCall) -> Revealed:
    with lock_thread(call.thread_id) as thread:
        access.require_reviewer(actor, thread)
        call = thread.calls.get(pk=call.pk)
        items = list(call.items.all())
        audit.record(actor, _REVEALED, thread, call=str(call.pk), tool=call.name)
        return Revealed(
            arguments=call.arguments,
            argument_sources=call.argument_sources,
            result=call.best_result,
            before=next((item.before for item in items if item.before), None),
            facts=next((item.facts for item in items if item.facts), None),
            message=next((item.message for item in items), ""),
            votes=_with_values(items),
            open_calls=[],
        )


def reveal_item(*, actor: Actor, item: Item) -> Revealed:
    if item.tool_call:
        return reveal_call(actor=actor, call=item.tool_call)
    with lock_thread(item.batch.thread_id) as thread:
        access.require_reviewer(actor, thread)
        audit.record(actor, _REVEALED, thread, call=None, item=str(item.pk), tool=item.tool)
        return Revealed(
            arguments=item.arguments,
            argument_sources=item.argument_sources,
            result=None,
            before=item.before,
            facts=item.facts,
            message=item.message,
            votes=_with_values([item]),
            open_calls=_stands_for(item),
        )


def _with_values(items: Sequence[Item]) -> list[Vote]:
    votes = Vote.objects.filter(item__in=items).exclude(edited_arguments=None, payload=None)
    return list(votes.select_related("user", "item"))


def _stands_for(item: Item) -> list[ToolCall]:
    if item.call_number or item.tool:
        return []
    return open_calls(item.batch.thread)


def hidden_since(masks: Masks, item: Item, votes: Iterable[Vote]) -> datetime | None:
    """If a mask covers a part of what the item would run, say when the last such part came."""
    texts = {(text, item.tool) for text in item.argument_sources.values()}
    if item.facts is not None:
        texts.add((readable(item.facts), item.tool))
    if masks.learnt:
        texts |= {(text, call.name) for call in _stands_for(item) for text in call.argument_sources.values()}
    times = [item.batch.created_at for text, tool in texts if masks.hides_a_part(text, tool)]
    if not item.argument_sources and masks.said(item.message) != item.message:  # Its words are all that there is.
        times.append(item.batch.created_at)
    for vote in votes:
        given = vote.edited_arguments if vote.payload is None else vote.payload
        if given is not None and masks.hides_a_part(readable(given), item.tool):
            times.append(vote.at)
    return max(times, default=None)


def still_to_reveal(actor: Actor, masks: Masks, votes_by_item: Mapping[Item, Sequence[Vote]]) -> list[Item]:
    """Find the items of one thread that the actor must reveal before they can say yes. They know their own edit."""
    hidden = {}
    for item, votes in votes_by_item.items():
        if since := hidden_since(masks, item, [vote for vote in votes if vote.user_id != actor.person.pk]):
            hidden[item] = since
    if not hidden:
        return []
    thread_id = next(iter(hidden)).batch.thread_id
    entries = AuditEntry.objects.filter(thread=thread_id, action=_REVEALED, actor=actor.name).order_by("pk")
    last_revealed = {data["call"] or data["item"]: at for data, at in entries.values_list("data", "at")}
    unseen = []
    for item, since in hidden.items():
        revealed_at = last_revealed.get(str(item.tool_call_id or item.pk))
        if revealed_at is None or revealed_at < since:
            unseen.append(item)
    return unseen


def require_revealed(actor: Actor, thread: Thread, items: Sequence[Item]) -> None:
    """Call this under the thread's lock, before the actor says yes to these items."""
    votes_by_item: dict[Item, list[Vote]] = {item: [] for item in items}
    if items and thread.has_secrets:
        for vote in _with_values(items):
            votes_by_item[vote.item].append(vote)
    if unseen := still_to_reveal(actor, secrets.masks_of(thread), votes_by_item):
        detail = (
            f"A mask covers a part of the arguments of item {unseen[0].position + 1}. Reveal it before you approve."
        )
        raise Conflict("reveal_required", detail)
