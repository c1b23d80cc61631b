"""A thread's page, and starting a thread."""

import re
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.db.models import prefetch_related_objects
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.loader import render_to_string
from django.utils import timezone

from approvals import access
from approvals.access import Actor
from approvals.agui.runs import stopping, turns
from approvals.common.errors import ApplicationError
from approvals.core.values import storable
from approvals.models import Agent, BatchStatus, Run, RunStatus, SaidNo, Thread, ThreadStatus
from approvals.review import assignments, saying_no

from ..base import add_form_errors, number_in, render, view
from ..inbox import queries
from .request_timeline import RequestTimeline
from .review import Review
from .timeline import Timeline
from .trouble import Trouble, erasing, giving_up


def visible_thread(actor: Actor, pk: UUID) -> Thread:
    rows = access.visible_threads(actor).select_related("agent", "requester", "current_batch__assignee")
    thread = get_object_or_404(rows, pk=pk)
    if thread.current_batch:
        thread.current_batch.thread = thread
    return thread


def _context(request: HttpRequest, actor: Actor, pk: UUID) -> dict[str, Any]:
    drawn_at = timezone.now().isoformat()
    thread = visible_thread(actor, pk)
    until = number_in(request, "until")
    if until and not thread.runs.filter(number__gt=until).exists():
        until = None
    for_others = queries.left_to_others(actor)
    waiting = queries.count(queries.waiting(actor).exclude(pk__in=for_others))
    context: dict[str, Any] = {
        "thread": thread,
        "drawn_at": drawn_at,
        "until": until,
        "is_request": thread.agent.asks_for_itself,
        "trouble": Trouble.of(actor, thread),
        "giving_up": giving_up(thread),
        "may_review": actor.rights.reviews(thread.agent),
        "reads_as_reviewer": actor.rights.reads(thread.agent),
        "may_ask": actor.rights.may_ask and not thread.erased_at,
        "erasing": erasing(thread) if actor.rights.is_admin and not thread.erased_at else None,
        "waiting": waiting,
        "others_waiting": waiting != ("1" if thread.status == ThreadStatus.WAITING and pk not in for_others else ""),
        "known": frozenset(request.POST.get("known", "").split()),
    }
    if context["is_request"]:
        context["timeline"] = RequestTimeline(thread, for_a_reviewer=context["reads_as_reviewer"])
    else:
        context["timeline"] = Timeline(thread, until, for_a_reviewer=context["reads_as_reviewer"])
    if not (until or context["is_request"]):
        latest = context["timeline"].runs[-1:]
        context["may_stop"] = any(_may_stop(actor, thread, run) for run in latest)
        context["is_queued"] = any(run.status == RunStatus.QUEUED for run in latest)
        is_undelivered = any(run.status == RunStatus.UNDELIVERED for run in latest)
        offers_retry = is_undelivered and context["may_ask"] and not context["trouble"]
        context["shows_retry_link"] = offers_retry and turns.can_retry(thread)
    if (batch := thread.current_batch) and batch.status == BatchStatus.OPEN:
        parts = re.findall("[0-9]{1,4}", request.POST.get("parts") or request.GET.get("parts", ""))
        context["review"] = Review(actor, batch, list(map(int, parts)))
    if batch and batch.status != BatchStatus.SUBMITTED and context["may_review"]:
        context["shows_team"] = True
        context["reviewers"] = assignments.candidates(thread.agent)
        prefetch_related_objects([batch], "notes")
        others = [note for note in batch.notes.all() if note.from_client or note.by != actor.name]
        context["note_to_read"] = min(others, key=lambda note: not note.from_client, default=None)
    return context


def _may_stop(actor: Actor, thread: Thread, run: Run) -> bool:
    if thread.status != ThreadStatus.RUNNING:
        return False
    if stopping.may_cut(actor, thread, run):
        return True
    return actor.rights.may_ask and thread.said_no != SaidNo.PENDING and saying_no.has_asked(actor, thread)


def current(request: HttpRequest, actor: Actor, pk: UUID, status: int = 200, **extra: Any) -> JsonResponse:
    """Give the page as it is now, for its script."""
    html = render_to_string("web/thread/live.html", _context(request, actor, pk), request)
    return JsonResponse({"html": html, **extra}, status=status)


@view("GET")
def thread(request: HttpRequest, actor: Actor, pk: UUID) -> HttpResponse:
    return render(request, "web/thread/page.html", _context(request, actor, pk))


@view("POST")
def updates(request: HttpRequest, actor: Actor, pk: UUID) -> HttpResponse:
    """It changes nothing. It is a POST because the list of revisions that the page has can be too long for a URL."""
    return current(request, actor, pk)


class StartForm(forms.Form):
    agent = forms.ModelChoiceField(Agent.objects.none(), to_field_name="slug", empty_label=None)
    message = forms.CharField(widget=forms.Textarea({"rows": 6, "autofocus": True}), strip=False)

    def __init__(self, actor: Actor, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.agents = self.fields["agent"].queryset = access.visible_agents(actor).exclude(url="")  # type: ignore[attr-defined]


@view("GET", "POST")
def start(request: HttpRequest, actor: Actor) -> HttpResponse:
    access.require_asker(actor)
    linked = storable(request.GET.get("agent", ""))
    initial = {"agent": linked}
    form = StartForm(actor, request.POST if request.method == "POST" else None, initial=initial, label_suffix="")
    if form.is_valid():
        agent = form.cleaned_data["agent"]
        message = form.cleaned_data["message"].replace("\r\n", "\n")
        try:
            return redirect("web:thread", pk=turns.start_thread(actor=actor, agent=agent, message=message).pk)
        except ApplicationError as error:
            add_form_errors(form, error)
    if linked and not form.is_bound and not form.agents.filter(slug=linked).exists():
        messages.warning(request, "The agent in that link is not one that you can use. Choose one from the list.")
    context = {"form": form, "has_agents": form.agents.exists()}
    return render(request, "web/thread/start.html", context, 400 if form.errors else 200)
