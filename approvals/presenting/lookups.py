"""The columns by which a thread is listed and found. They are stored masked, so a search cannot spell a secret out."""

import hashlib
import operator
import re
import textwrap
from collections.abc import Callable, Collection, Mapping
from functools import reduce
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import Model, Q, QuerySet

from approvals.core import items
from approvals.core.calls import Call
from approvals.core.masks import Masks
from approvals.core.runs import Origin
from approvals.core.tools import Description
from approvals.core.values import Json, as_json_text, canonical, content_text, parsed, storable
from approvals.models import Item, Message, Thread, ToolCall

Row = TypeVar("Row", bound=Model)

OF_A_CALL = ["search_text", "subject", "proposed_subject"]
_MOST_SOUGHT = 20  # More would make too long a query.


def title_of(message: object) -> str:
    words = " ".join(content_text(message)[:400].split())
    return next(iter(textwrap.wrap(words, 120, max_lines=1, placeholder="…")), "Untitled")


def subject_of(agent_id: UUID, tool: str, description: Description, arguments: Any) -> UUID | None:
    """Give a digest that is equal for calls about the same thing. With no declared subject, that is all arguments."""
    if arguments is None:
        return None
    declared = description.subject_of(arguments)
    text = canonical([str(agent_id), tool, declared, None if declared else arguments])
    return UUID(bytes=hashlib.sha256(text.encode()).digest()[:16])


def of_call(thread: Thread, masks: Masks, call: Call | ToolCall) -> Json:
    """Give the values of `OF_A_CALL`."""
    if not call.announced:
        return {"search_text": call.name.casefold(), "subject": None, "proposed_subject": None}
    proposed = parsed(masks.arguments_text(call.arguments_text or "", call.name))
    edited = masks.arguments(call.edited_arguments, call.name)
    description = masks.description(call.name)
    subject = subject_of(thread.agent_id, call.name, description, call.arguments)
    before_the_edit = subject
    if call.edited_arguments is not None:
        before_the_edit = subject_of(thread.agent_id, call.name, description, call.proposed_arguments)
    return {
        "search_text": " ".join([call.name, as_json_text(proposed), as_json_text(edited)]).casefold(),
        "subject": subject,
        "proposed_subject": None if before_the_edit == subject else before_the_edit,
    }


def of_item(masks: Masks, item: items.Item | Item) -> Json:
    return {"search_text": items.search_text(masks.said(item.message), masks.arguments(item.facts, item.tool))}


def of_message(masks: Masks, origin: str, body: Json) -> Json:
    if origin != Origin.USER:
        return {"search_text": ""}
    return {"search_text": masks.said(content_text(body.get("content"))).casefold()}


def rewrite(masks_by_thread: Mapping[Thread, Masks], holding: Collection[str] = ()) -> None:
    """Bring these columns up to date in threads that the caller has locked: all, or those `holding` new secrets."""
    threads = {thread.pk: thread for thread in masks_by_thread}
    masks = {thread.pk: each for thread, each in masks_by_thread.items()}

    calls = _that_may_hold(holding, ToolCall.objects.filter(thread__in=threads))
    calls = calls.only("thread", "name", "announced", "argument_sources", "edited_arguments", *OF_A_CALL)
    _update(calls, lambda call: of_call(threads[call.thread_id], masks[call.thread_id], call))

    asked = _that_may_hold(holding, Item.objects.filter(batch__thread__in=threads)).select_related("batch")
    asked = asked.only("batch__thread", "tool", "message", "facts", "search_text")
    _update(asked, lambda item: of_item(masks[item.batch.thread_id], item))

    messages = Message.objects.filter(thread__in=threads, origin=Origin.USER)
    _update(
        _that_may_hold(holding, messages),
        lambda message: of_message(masks[message.thread_id], message.origin, message.body),
    )

    for thread, its_masks in masks_by_thread.items():
        if thread.has_secrets and (first := messages.filter(thread=thread, role="user").order_by("number").first()):
            thread.title = title_of(its_masks.said(first.text))
            thread.save(update_fields=["title"])


def _that_may_hold(values: Collection[str], rows: QuerySet[Row]) -> QuerySet[Row]:
    """A run of letters and digits reads the same in any spelling. With no values, every row may."""
    runs = [max(re.findall("[a-z0-9]+", value.casefold()), key=len, default="")[:40] for value in values]
    if len(runs) <= _MOST_SOUGHT:
        return rows.filter(reduce(operator.or_, (Q(search_text__contains=run) for run in runs), Q()))
    texts = rows.values_list("pk", "search_text")
    return rows.filter(pk__in=[pk for pk, text in texts if any(run in text for run in runs)])


def _update(rows: QuerySet[Row], columns_of: Callable[[Row], Json]) -> None:
    changed = []
    names: list[str] = []
    for row in rows:
        columns = columns_of(row)
        columns["search_text"] = storable(columns["search_text"])
        if any(getattr(row, name) != value for name, value in columns.items()):
            changed.append(rows.model(pk=row.pk, **columns))
            names = list(columns)
    if changed:
        rows.model._default_manager.bulk_update(changed, names, batch_size=100)
