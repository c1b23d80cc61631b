"""Learning a thread's secrets as they are stored, and reading them back as its masks."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from uuid import UUID

from django.conf import settings
from django.utils.crypto import salted_hmac

from approvals import models
from approvals.core import items
from approvals.core.calls import Call
from approvals.core.masks import Masks, Place, Secret
from approvals.core.values import Json
from approvals.models import Item, Thread, ToolCall

from . import lookups


def masks_by_thread(thread_ids: Collection[UUID]) -> dict[UUID, Masks]:
    """Read the masks of these threads as they are now."""
    threads = list(Thread.objects.filter(pk__in=thread_ids).values_list("pk", "has_secrets", "agent__tools"))
    known = _stored([pk for pk, has_secrets, _ in threads if has_secrets])
    return {pk: masks_with(tools, known[pk]) for pk, _, tools in threads}


def masks_of(thread: Thread) -> Masks:
    """Give the masks of a thread that the caller has locked. They are read once for each lock."""
    if "masks" not in vars(thread):
        known = _stored([thread.pk] if thread.has_secrets else [])
        vars(thread)["masks"] = masks_with(thread.agent.tools, known[thread.pk])
    masks: Masks = vars(thread)["masks"]
    return masks


def masks_with(tools: Json, secrets: Iterable[Secret] = ()) -> Masks:
    key = salted_hmac("approvals.masks", "", settings.SECRET_KEY, algorithm="sha256").digest()
    return Masks(tools, secrets, key)


def _stored(thread_ids: Collection[UUID]) -> dict[UUID, list[Secret]]:
    known = defaultdict(list)
    if thread_ids:
        rows = models.Secret.objects.filter(thread__in=thread_ids)
        for thread_id, tool, path, value in rows.values_list("thread", "tool", "path", "value"):
            known[thread_id].append(Secret(tool, tuple(path), value))
    return known


def learn(thread: Thread, places: Iterable[Place]) -> None:
    """Remember the secrets in these values, in the transaction that stores them. The caller holds the thread's lock."""
    masks = masks_of(thread)
    new = {secret for place in places for secret in masks.secrets_in(place)} - masks.learnt
    if not new:
        return
    models.Secret.objects.bulk_create(models.Secret(thread=thread, **secret._asdict()) for secret in new)
    if not thread.has_secrets:
        thread.has_secrets = True
        thread.save(update_fields=["has_secrets"])
    vars(thread)["masks"] = masks.with_secrets(new)
    lookups.rewrite({thread: masks_of(thread)}, holding={secret.value for secret in new})


def places_in_call(call: Call | ToolCall) -> Iterator[Place]:
    for text in set(call.argument_sources.values()):
        yield Place(call.name, text, is_final=call.announced)
    excerpts = [entry["text"] for entry in call.evidence]
    receipt = call.receipt and call.receipt["result"]
    for value in (call.edited_arguments, call.result, receipt, *excerpts):
        yield Place(call.name, value)
    for value in (call.call_fields, call.result_fields):
        yield Place(call.name, value or None, may_repeat=call.arguments_text or "")


def places_in_item(item: items.Item | Item) -> Iterator[Place]:
    for value in (*set(item.argument_sources.values()), item.before, item.facts):
        yield Place(item.tool, value, is_final=True)
    state_before = {key: entry.get("before") for key, entry in (item.state_change or {}).items()}
    for value in (item.message, item.metadata, item.answer_format, state_before):
        yield Place(item.tool, value or None, may_repeat=item.arguments_text or "")
