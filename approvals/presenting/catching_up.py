"""Applying a change of an agent's masks or subjects to its stored threads, newest first and a few at a time."""

import time
from collections import defaultdict
from uuid import UUID

from django.db import transaction

from approvals.common.signals import thread_saved
from approvals.core.masks import Masks, Place
from approvals.core.values import Json
from approvals.models import Agent, AuditEntry, Item, Thread, ToolCall, Vote

from . import lookups, secrets

_ABOVE_EVERY_ID = UUID(int=2**128 - 1)
_THREADS_AT_ONCE = 100
_SECONDS_AT_ONCE = 0.25  # On SQLite, nobody else can write meanwhile.
_WHAT_IS_STORED = ("subject", "mask", "unmask")


def begin_if_needed(agent: Agent, tools_before: Json) -> None:
    """Call this before a locked agent is saved. Its latest threads are done as soon as that commits."""
    if _what_is_stored(agent.tools) != _what_is_stored(tools_before):
        agent.outdated_below = _ABOVE_EVERY_ID
        transaction.on_commit(go_on, robust=True)


def _what_is_stored(tools: Json) -> Json:
    return {f"{name} {tool}": each[name] for tool, each in tools.items() for name in _WHAT_IS_STORED if name in each}


def go_on() -> None:
    """Do some more of each agent's threads. Several processes may do the same ones, which does no harm."""
    for agent_id in Agent.objects.filter(outdated_below__isnull=False).values_list("pk", flat=True):
        stop_at = time.monotonic() + _SECONDS_AT_ONCE
        while _do_some(agent_id) and time.monotonic() < stop_at:
            pass


@transaction.atomic
def _do_some(agent_id: UUID) -> bool:
    """Say whether any are left. The agent's lock keeps its settings from changing meanwhile."""
    agent = Agent.objects.select_for_update(no_key=True).filter(pk=agent_id, outdated_below__isnull=False).first()
    if agent is None:
        return False
    outdated = agent.threads.filter(pk__lt=agent.outdated_below, erased_at=None)
    ids = list(outdated.order_by("-pk").values_list("pk", flat=True)[:_THREADS_AT_ONCE])
    threads = list(outdated.filter(pk__in=ids).select_for_update().order_by("pk"))

    places = _places_with_secrets(ids, secrets.masks_with(agent.tools))
    for thread in threads:
        secrets.learn(thread, places[thread.pk])
    lookups.rewrite({thread: secrets.masks_of(thread) for thread in threads})

    for thread in threads:
        thread_saved.send(Thread, thread=thread)

    are_left = len(ids) == _THREADS_AT_ONCE
    # Saving the agent would recount all its open batches.
    Agent.objects.filter(pk=agent.pk).update(outdated_below=ids[-1] if are_left else None)
    return are_left


def _places_with_secrets(thread_ids: list[UUID], masks: Masks) -> dict[UUID, list[Place]]:
    found: dict[UUID, list[Place]] = defaultdict(list)

    def keep(thread_id: UUID, *places: Place) -> None:
        found[thread_id] += [place for place in places if any(masks.secrets_in(place))]

    for call in ToolCall.objects.filter(thread__in=thread_ids).iterator():
        keep(call.thread_id, *secrets.places_in_call(call))
    items = Item.objects.filter(batch__thread__in=thread_ids).select_related("batch")
    for item in items.iterator():
        keep(item.batch.thread_id, *secrets.places_in_item(item))
    votes = Vote.objects.filter(item__batch__thread__in=thread_ids)
    for thread_id, tool, *values in votes.values_list(
        "item__batch__thread", "item__tool", "edited_arguments", "payload"
    ):
        keep(thread_id, *(Place(tool, value) for value in values))
    refusals = AuditEntry.objects.filter(thread__in=thread_ids, action="permit.refused")  # No call has these arguments.
    for thread_id, data in refusals.values_list("thread", "data"):
        keep(thread_id, Place(data["tool"], data["arguments"]))
    return found
