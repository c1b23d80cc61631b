"""Queueing a run. Its whole request is stored in the transaction that causes it, and never changes afterwards."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction

from approvals.common.errors import TooLarge
from approvals.common.signals import run_queued
from approvals.core.calls import Call
from approvals.core.items import Answer
from approvals.core.runs import Protocol, RunKind
from approvals.core.values import Json, dumps
from approvals.models import Batch, Run, RunStatus, Thread, Turn

from ..protocol import dialects
from ..protocol.conversation import Conversation
from ..protocol.responses import bodies
from ..protocol.resume import requests
from . import conversations, pieces


def next_run(thread: Thread, kind: RunKind, **fields: Any) -> Run:
    """Make the locked thread's next run, which is not stored until it is added to the queue."""
    run = Run(thread=thread, number=thread.run_count + 1, turn=thread.turn, kind=kind, **fields)
    if run.batch is None:
        run.protocol = thread.agent.protocol
    elif run.batch.dialect == Protocol.RESPONSES:  # An answer is in the protocol of its question.
        run.protocol = Protocol.RESPONSES
    return run


def resume_request(run_id: UUID, batch: Batch, conversation: Conversation, answers: Sequence[Answer]) -> Json:
    address = _address(batch.thread.current_turn(), run_id)
    request = requests.resume_request(conversation, address, dialects.named(batch.dialect), answers, str(batch.run_id))
    if batch.dialect != Protocol.RESPONSES:
        return request
    is_chained = bodies.may_chain(_answered_since_message(batch.thread, conversation))
    return bodies.for_a_resume(request, batch.thread.input.session_id, answers, is_chained=is_chained)


def _answered_since_message(thread: Thread, conversation: Conversation) -> list[Call]:
    """Give the calls that were answered by the resumes which have led from the last message to this pause."""
    paused = thread.runs.filter(turn=thread.turn, status=RunStatus.PAUSED).order_by("-number")
    resumes = takewhile(lambda run: run.batch_id, paused)
    item_ids = [item_id for run in resumes for item_id in run.item_ids]
    items = conversations.with_ids(conversations.last_turn_items(thread), item_ids)
    return conversation.by_numbers(item.call_number for item in items)


def add_message(run: Run, conversation: Conversation, turn: Turn) -> None:
    request = requests.message_request(conversation, _address(turn, run.pk))
    if run.protocol == Protocol.RESPONSES:
        request = bodies.for_a_message(request, run.thread.input.session_id)
    _add(run, conversation, request)


def add_resume(run: Run, batch: Batch, conversation: Conversation, answers: Sequence[Answer], request: Json) -> None:
    requests.note_queued(conversation, answers, dialects.named(batch.dialect), run.number)
    run.item_ids = [answer.item.id for answer in answers]
    _add(run, conversation, request)


def _address(turn: Turn, run_id: UUID) -> requests.Address:
    return requests.Address(turn.thread.agent.slug, turn.thread.external_id, str(run_id), turn.options)


def _add(run: Run, conversation: Conversation, request: Json) -> None:
    conversations.save_conversation(run.thread, conversation)
    text = dumps(request)
    # Every write loads the whole conversation under the thread's lock, so it must not grow without end.
    if run.kind == RunKind.MESSAGE and settings.LIMITS.is_too_long(text):
        raise TooLarge(
            "thread_too_long", "The conversation would be longer than the console takes. Start a new thread."
        )
    run.packed_request = pieces.pack(run.thread, text)
    if run.packed_request:
        run.plain_request = None
    else:
        run.plain_request = request
    run.thread.run_count = run.number
    run.save()
    transaction.on_commit(lambda: run_queued.send_robust(Run))
