"""Queueing a run. Its request is frozen here, in the transaction that caused it."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from approvals.core import dialects, requests
from approvals.core.conversation import Conversation
from approvals.core.items import Answer
from approvals.core.runs import RunKind
from approvals.core.values import Json
from approvals.models import Batch, Run, Thread, ThreadInput, statements
from approvals.models.prepared import prepared

from . import store
from .changes import run_queued


@prepared
def _last_number(thread_id: UUID) -> QuerySet[Run, int]:
    return Run.objects.filter(thread=thread_id).order_by("-number").values_list("number", flat=True)[:1]


@prepared
def _options(thread_id: UUID) -> QuerySet[ThreadInput, Any]:
    return ThreadInput.objects.filter(thread=thread_id).values_list("options", flat=True)


def next_run(thread: Thread, kind: RunKind, **fields: Any) -> Run:
    """The thread's next run, not yet queued."""
    number = max(_last_number(thread.pk), default=0) + 1
    return Run(thread=thread, number=number, turn=thread.turn, kind=kind, **fields)


def address(thread: Thread, run_id: UUID, options: Json | None = None) -> requests.Address:
    """With the client's last options, unless it has just sent new ones."""
    if options is None:
        (options,) = _options(thread.pk)
    return requests.Address(thread.agent.slug, thread.external_id, str(run_id), options)


def resume_request(
    thread: Thread, run_id: UUID, batch: Batch, conversation: Conversation, answers: Sequence[Answer]
) -> Json:
    dialect = dialects.named(batch.dialect)
    return requests.resume_request(conversation, address(thread, run_id), dialect, answers, str(batch.run_id))


def queue_message(run: Run, conversation: Conversation, options: Json | None = None) -> None:
    _queue(run, conversation, requests.message_request(conversation, address(run.thread, run.pk, options)))


def queue_resume(run: Run, batch: Batch, conversation: Conversation, answers: Sequence[Answer], request: Json) -> None:
    requests.dispatch(conversation, answers, dialects.named(batch.dialect), run.number)
    run.item_ids = [answer.item.id for answer in answers]
    _queue(run, conversation, request)


def _queue(run: Run, conversation: Conversation, request: Json) -> None:
    store.save_conversation(run.thread, conversation)
    run.request = request
    statements.insert([run])
    transaction.on_commit(lambda: run_queued.send_robust(Run))
