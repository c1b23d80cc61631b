"""What people do on a thread's page. Each action is answered with the page as it then is."""

from collections.abc import Callable
from typing import Any, cast
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.loader import render_to_string

from approvals.core.votes import Action, Decision
from approvals.models import Batch, Item, User, Vote
from approvals.services import access
from approvals.services.access import Actor
from approvals.services.errors import ApplicationError, Conflict
from approvals.services.review import recoveries, votes
from approvals.services.review.submit import submit as submit_batch
from approvals.services.threads import findings, turns

from ..base import is_scripted, number_in, view
from ..editors.editor import Editor
from .views import current, visible_thread


class _AtFields(ApplicationError):
    """An error whose causes are shown in the editor."""

    def __init__(self, editor: Editor) -> None:
        super().__init__("invalid_payload", f"Item {editor.item.position + 1} was not saved. Correct what is marked.")
        self.editor = editor


def _answer(request: HttpRequest, actor: Actor, thread_id: UUID, act: Callable[[], Any]) -> HttpResponse:
    try:
        act()
    except ApplicationError as error:
        if is_scripted(request):
            editor = _drawn(error.editor) if isinstance(error, _AtFields) else {}
            return current(request, actor, thread_id, error.status, error=error.detail, **editor)
        if error.status in (403, 404):
            raise
        messages.error(request, error.detail)
    return current(request, actor, thread_id) if is_scripted(request) else redirect("web:thread", pk=thread_id)


def _drawn(editor: Editor) -> dict[str, str]:
    context = {"editor": editor, "item": editor.item, "is_draft": True}
    return {"editor": render_to_string("web/thread/editor.html", context)}


def _item(actor: Actor, pk: UUID) -> Item:
    rows = Item.objects.filter(actor.rights.visible("batch__thread__"))
    return get_object_or_404(rows.select_related("batch__thread__agent"), pk=pk)


def _batch(actor: Actor, pk: UUID) -> Batch:
    return get_object_or_404(
        Batch.objects.filter(actor.rights.visible("thread__")).select_related("thread__agent"), pk=pk
    )


def _version(request: HttpRequest) -> int:
    """The one that the page showed. Without one, the batch is stale."""
    return number_in(request, "version") or 0


@view("POST")
def vote(request: HttpRequest, actor: Actor, pk: UUID) -> HttpResponse:
    item, choice, reason = _item(actor, pk), request.POST.get("choice", ""), request.POST.get("reason", "")

    def act() -> None:
        access.require_reviewer(actor, item.batch.thread)
        if choice == "withdraw":
            votes.withdraw_vote(actor=actor, item=item)
        elif choice in ("edit", Action.RESPOND):
            _vote_with_editor(actor, Editor.posted(item, request.POST), reason)
        elif choice.startswith("agree:"):
            # A changed vote gets a new id, so this is the very edit or answer that was shown.
            theirs = _vote_named(item, choice.removeprefix("agree:"))
            same = Decision(theirs.action, reason, theirs.edited_arguments, theirs.payload)
            votes.cast_vote(actor=actor, item=item, vote=same)
        else:
            votes.cast_vote(actor=actor, item=item, vote=Decision(choice, reason))

    return _answer(request, actor, item.batch.thread_id, act)


def _vote_named(item: Item, vote_id: str) -> Vote:
    for each in item.votes.exclude(user=None).select_related("user"):
        if str(each.pk) == vote_id:
            return each
    raise Conflict("stale_batch", "That vote has just been changed or withdrawn. Look at the item again.")


def _vote_with_editor(actor: Actor, editor: Editor, reason: str) -> None:
    value = editor.value()
    if editor.has_errors:
        raise _AtFields(editor)
    answer = (
        Decision(Action.APPROVE, reason, value) if editor.is_edit else Decision(Action.RESPOND, reason, None, value)
    )
    try:
        votes.cast_vote(actor=actor, item=editor.item, vote=answer)
    except ApplicationError as error:
        raise _AtFields(editor) if editor.add_form_errors(error) else error from None


@view("POST")
def clear_vote(request: HttpRequest, actor: Actor, pk: UUID) -> HttpResponse:
    item = _item(actor, pk)

    def act() -> None:
        access.require_admin(actor)
        voter = cast(User, _vote_named(item, request.POST.get("vote", "")).user)
        votes.clear_vote(actor=actor, item=item, voter=voter)

    return _answer(request, actor, item.batch.thread_id, act)


@view("POST")
def draft(request: HttpRequest, actor: Actor, pk: UUID) -> HttpResponse:
    """An editor, drawn again with what has been typed. Nothing is stored."""
    item, change = _item(actor, pk), request.POST.get("change", "")
    access.require_reviewer(actor, item.batch.thread)
    if change == "discard":
        editor = Editor(item)
    elif change == "restore":
        editor = Editor.of_vote(item, item.votes.filter(user=actor.person).first())
    else:
        editor = Editor.posted(item, request.POST)
    field = editor.rearrange(change)
    return JsonResponse({**_drawn(editor), "focus": field and field.name})


@view("POST")
def vote_remaining(request: HttpRequest, actor: Actor, pk: UUID) -> HttpResponse:
    """Only the items that the page listed, and never in place of a vote that the actor has cast."""
    batch, listed = _batch(actor, pk), set(request.POST.get("items", "").split())

    def act() -> None:
        remaining = [item for item in batch.items.exclude(votes__user=actor.person) if str(item.pk) in listed]
        answer = Decision(request.POST.get("choice", ""))
        votes.cast_votes(actor=actor, batch=batch, votes=dict.fromkeys(remaining, answer))

    return _answer(request, actor, batch.thread_id, act)


def _on_batch(service: Callable[..., Batch]) -> Callable[..., Any]:
    @view("POST")
    def act_on_batch(request: HttpRequest, actor: Actor, pk: UUID) -> HttpResponse:
        batch = _batch(actor, pk)
        return _answer(
            request, actor, batch.thread_id, lambda: service(actor=actor, batch=batch, version=_version(request))
        )

    return act_on_batch


submit, recover, close = _on_batch(submit_batch), _on_batch(recoveries.recover), _on_batch(recoveries.close)


@view("POST")
def acknowledge(request: HttpRequest, actor: Actor, pk: UUID) -> HttpResponse:
    thread, listed = visible_thread(actor, pk), set(request.POST.get("findings", "").split())

    def act() -> None:
        access.require_reviewer(actor, thread)
        for finding in thread.findings.filter(resolved_at=None):
            if str(finding.pk) in listed:
                findings.acknowledge(actor=actor, finding=finding)

    return _answer(request, actor, pk, act)


@view("POST")
def send_message(request: HttpRequest, actor: Actor, pk: UUID) -> HttpResponse:
    thread, message = visible_thread(actor, pk), request.POST.get("message", "").replace("\r\n", "\n")
    return _answer(request, actor, pk, lambda: turns.send_message(actor=actor, thread=thread, message=message))
