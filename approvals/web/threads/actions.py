"""What people do on a thread's page, other than voting."""

from collections.abc import Callable
from functools import partial
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from approvals import access
from approvals.access import Actor
from approvals.agui.runs import recoveries, stopping, turns
from approvals.calls import confirmations, findings
from approvals.common.errors import ApplicationError, Conflict
from approvals.direct import ending
from approvals.maintenance import erasing
from approvals.models import Batch, Thread, ToolCall
from approvals.review import assignments, giving_up, notes
from approvals.review.submit import submit as submit_batch

from ..base import number_in, view
from .answering import answer, has_just_submitted, require_repeats_seen, visible_batch
from .views import visible_thread


def _on_batch(act: Callable[[HttpRequest, Actor, Batch], Any]) -> Callable[..., Any]:
    @view("POST")
    def act_on_batch(request: HttpRequest, actor: Actor, pk: UUID) -> HttpResponse:
        batch = visible_batch(actor, pk)
        return answer(request, actor, batch.thread_id, partial(act, request, actor, batch))

    return act_on_batch


def _on_thread(act: Callable[[HttpRequest, Actor, Thread], Any]) -> Callable[..., Any]:
    @view("POST")
    def act_on_thread(request: HttpRequest, actor: Actor, pk: UUID) -> HttpResponse:
        return answer(request, actor, pk, partial(act, request, actor, visible_thread(actor, pk)))

    return act_on_thread


def _version(request: HttpRequest) -> int:
    """Give the version that the page showed. Without one, the batch is stale."""
    return number_in(request, "version") or 0


@_on_batch
def submit(request: HttpRequest, actor: Actor, batch: Batch) -> None:
    approved = [item for item in batch.items.all() if item.decided and not item.decided.refuses]
    require_repeats_seen(request, actor, batch, approved)
    try:
        submit_batch(actor=actor, batch=batch, version=_version(request))
    except Conflict:
        if not has_just_submitted(actor, batch):
            raise


@_on_batch
def recover(request: HttpRequest, actor: Actor, batch: Batch) -> None:
    recoveries.recover(actor=actor, batch=batch, version=_version(request))


@_on_batch
def close(request: HttpRequest, actor: Actor, batch: Batch) -> None:
    recoveries.close(actor=actor, batch=batch, version=_version(request))


@_on_batch
def assign(request: HttpRequest, actor: Actor, batch: Batch) -> None:
    assignments.assign(actor=actor, batch=batch, name=request.POST.get("user", "").strip() or None)


@_on_batch
def add_note(request: HttpRequest, actor: Actor, batch: Batch) -> None:
    notes.add_note(actor=actor, batch=batch, text=request.POST.get("text", ""))


@_on_thread
def acknowledge(request: HttpRequest, actor: Actor, thread: Thread) -> None:
    access.require_reviewer(actor, thread)
    _acknowledge_listed(request, actor, thread)


def _acknowledge_listed(request: HttpRequest, actor: Actor, thread: Thread) -> None:
    listed = set(request.POST.get("findings", "").split())
    for finding in thread.findings.filter(resolved_at=None) if listed else ():
        if str(finding.pk) in listed:
            findings.acknowledge(actor=actor, finding=finding)


@_on_thread
def send_message(request: HttpRequest, actor: Actor, thread: Thread) -> None:
    message = request.POST.get("message", "").replace("\r\n", "\n")
    with turns.refused_message_says_no(actor=actor, thread=thread, message=message):
        turns.send_message(actor=actor, thread=thread, message=message)
    if actor.rights.reviews(thread.agent):  # Whoever continues after a failure has seen its warning.
        _acknowledge_listed(request, actor, thread)


@_on_thread
def retry(request: HttpRequest, actor: Actor, thread: Thread) -> None:
    turns.retry_message(actor=actor, thread=thread)


@_on_thread
def stop(request: HttpRequest, actor: Actor, thread: Thread) -> None:
    if thread.agent.asks_for_itself:
        ending.stop(actor=actor, thread=thread)
    else:
        stopping.stop(actor=actor, thread=thread, run_number=number_in(request, "run"))


@_on_thread
def abandon(request: HttpRequest, actor: Actor, thread: Thread) -> None:
    giving_up.abandon(
        actor=actor, thread=thread, note=request.POST.get("note", ""), run_number=number_in(request, "run")
    )


@_on_thread
def erase(request: HttpRequest, actor: Actor, thread: Thread) -> None:
    erasing.erase_thread(actor=actor, thread=thread, run_number=number_in(request, "run"))


@view("POST")
def confirm(request: HttpRequest, actor: Actor, pk: UUID) -> HttpResponse:
    call = get_object_or_404(ToolCall.objects.filter(actor.rights.visible("thread__")), pk=pk)

    def act() -> None:
        access.require_reviewer(actor, call.thread)
        if (ran := request.POST.get("ran")) not in ("yes", "no"):
            raise ApplicationError("required", "Say whether it ran.", "ran")
        confirmations.confirm(actor=actor, call=call, ran=ran == "yes", note=request.POST.get("note", ""))

    return answer(request, actor, call.thread_id, act)
