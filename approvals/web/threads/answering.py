"""What every action on a thread's page shares: it is answered with the page as it then is."""

from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.loader import render_to_string
from django.utils import timezone

from approvals import access
from approvals.access import Actor
from approvals.common.errors import ApplicationError, Conflict
from approvals.models import Batch, BatchStatus, Item
from approvals.review import earlier_calls

from ..base import is_scripted
from ..editors.editor import Editor
from .views import current

_A_MOMENT = timedelta(seconds=10)


class _Drawn(forms.Form):
    drawn_at = forms.DateTimeField()


class ErrorsAtFields(ApplicationError):
    """An error whose causes are shown in the editor."""

    def __init__(self, editor: Editor) -> None:
        super().__init__("invalid_payload", f"Item {editor.item.position + 1} was not saved. Correct what is marked.")
        self.editor = editor


def answer(request: HttpRequest, actor: Actor, thread_id: UUID, act: Callable[[], Any]) -> HttpResponse:
    try:
        act()
    except ApplicationError as error:
        if is_scripted(request):
            if isinstance(error, ErrorsAtFields):
                editor = drawn(error.editor)
            else:
                editor = {}
            return current(request, actor, thread_id, error.status, error=error.detail, **editor)
        if error.status in (403, 404):
            raise
        messages.error(request, error.detail)
    if is_scripted(request):
        return current(request, actor, thread_id)
    return redirect("web:thread", pk=thread_id)


def drawn(editor: Editor) -> dict[str, str]:
    context = {"editor": editor, "item": editor.item, "is_draft": True}
    return {"editor": render_to_string("web/thread/editor.html", context)}


def visible_item(actor: Actor, pk: UUID) -> Item:
    rows = Item.objects.filter(actor.rights.visible("batch__thread__"))
    return get_object_or_404(rows.select_related("batch__thread__agent"), pk=pk)


def visible_batch(actor: Actor, pk: UUID) -> Batch:
    return get_object_or_404(
        Batch.objects.filter(actor.rights.visible("thread__")).select_related("thread__agent"), pk=pk
    )


def has_just_submitted(actor: Actor, batch: Batch) -> bool:
    """Say whether a second click of theirs has followed the one that submitted it."""
    recent = Batch.objects.filter(submitted_by=actor.name, submitted_at__gt=timezone.now() - _A_MOMENT)
    return recent.filter(pk=batch.pk).exists()


def require_repeats_seen(request: HttpRequest, actor: Actor, batch: Batch, items: Iterable[Item]) -> None:
    """Refuse a yes to these items if the same call has been decided in another thread since the page was drawn."""
    access.require_reviewer(actor, batch.thread)
    drawn_at = _Drawn(request.POST)
    if not drawn_at.is_valid() or batch.status != BatchStatus.OPEN:
        return
    decided = earlier_calls.last_decided_elsewhere(list(items))
    if repeated := [item for item, at in decided.items() if at > drawn_at.cleaned_data["drawn_at"]]:
        number = repeated[0].position + 1
        detail = f"Nothing was sent. The same call as item {number} has just been decided elsewhere. Look at it again."
        raise Conflict("stale_batch", detail)
