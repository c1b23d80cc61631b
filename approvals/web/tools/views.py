"""The page on which an admin describes a tool, beside a preview."""

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.loader import render_to_string

from approvals import access
from approvals.access import Actor
from approvals.agents import registry
from approvals.common.errors import ApplicationError, Conflict
from approvals.core.tools import Description
from approvals.core.values import Json, as_dict, dumps, readable
from approvals.models import Agent

from ..base import is_scripted, render, view
from .forms import ToolForm
from .past_calls import PastCalls


class _ChangedMeanwhile(Conflict):
    def __init__(self, theirs: Json, baseline: Json) -> None:
        listed = ", and ".join(f"the {name} to {readable(value or '')}" for name, value in theirs.items())
        detail = f"Nothing was saved, because someone else has changed {listed}. Saving again puts yours in its place."
        super().__init__("changed_meanwhile", detail)
        self.baseline = baseline | theirs


class _Chosen(forms.Form):
    tool = forms.CharField()
    call = forms.UUIDField(required=False)
    thread = forms.UUIDField(required=False)  # The admin came from a card in this one.
    baseline = forms.JSONField(required=False)  # The description was this when the form was opened.


@view("GET", "POST")
def edit(request: HttpRequest, actor: Actor, slug: str) -> HttpResponse:
    access.require_admin(actor)
    agent = get_object_or_404(Agent, slug=slug)
    posted = request.POST if request.method == "POST" else None
    chosen = _Chosen(posted or request.GET)
    if not chosen.is_valid():
        raise Http404
    tool = chosen.cleaned_data["tool"]
    past = PastCalls(agent, tool, chosen.cleaned_data["call"])
    form = ToolForm(posted, tool, Description.of(agent.tools, tool), past.paths)
    draft = form.description() if posted else agent.tools.get(tool, {})
    baseline = as_dict(chosen.cleaned_data["baseline"]) if posted else agent.tools.get(tool, {})
    came_from = chosen.cleaned_data["thread"]
    context = {"agent": agent, "tool": tool, "form": form, "past": past, "came_from": came_from}
    context["has_errors"] = draft is None
    if draft is not None:
        context["preview"] = past.preview(draft)
    if is_scripted(request):
        return JsonResponse({"html": render_to_string("web/tools/preview.html", context, request)})

    if posted and draft is not None:
        try:
            _save(actor, agent, tool, draft, baseline)
        except _ChangedMeanwhile as conflict:
            baseline = conflict.baseline
            form.add_error(None, conflict.detail)
        except ApplicationError as error:
            form.add_error(None, error.detail)
        else:
            messages.success(request, "The description is saved. Cards that are waiting use it at once.")
            return redirect("web:thread", pk=came_from) if came_from else redirect("web:agent", slug=slug)
    return render(request, "web/tools/page.html", {**context, "baseline": dumps(baseline)}, 400 if posted else 200)


@transaction.atomic
def _save(actor: Actor, agent: Agent, tool: str, draft: Json, baseline: Json) -> None:
    """Save only the fields that this admin has changed, so that a colleague's other changes stay."""
    agent = get_object_or_404(Agent.objects.select_for_update(no_key=True), pk=agent.pk)
    stored = agent.tools.get(tool, {})
    changes = {name: draft.get(name) for name in draft | baseline if draft.get(name) != baseline.get(name)}
    theirs = {name: stored.get(name) for name in changes if stored.get(name) not in (baseline.get(name), changes[name])}
    if theirs:
        raise _ChangedMeanwhile(theirs, baseline)
    if any(stored.get(name) != value for name, value in changes.items()):
        registry.save_agent(actor=actor, agent=agent, tools={**agent.tools, tool: stored | changes})
