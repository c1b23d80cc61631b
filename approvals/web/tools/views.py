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
from approvals.common.errors import ApplicationError
from approvals.core.tools import Description
from approvals.core.values import Json, digest
from approvals.models import Agent

from ..base import is_scripted, render, view
from .forms import ToolForm
from .past_calls import PastCalls

_CHANGED_MEANWHILE = (
    "Nothing was saved, because someone else changed this description while you worked. Saving again replaces theirs."
)


class _Chosen(forms.Form):
    tool = forms.CharField()
    call = forms.UUIDField(required=False)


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
    baseline = request.POST.get("baseline", digest(agent.tools.get(tool)))
    context = {"agent": agent, "tool": tool, "form": form, "past": past, "has_errors": draft is None}
    if draft is not None:
        context["preview"] = past.preview(draft)
    if is_scripted(request):
        return JsonResponse({"html": render_to_string("web/tools/preview.html", context, request)})

    if posted and draft is not None:
        try:
            baseline = _save(actor, agent, tool, draft, baseline)
        except ApplicationError as error:
            form.add_error(None, error.detail)
        else:
            if not baseline:
                messages.success(request, "The description is saved. Cards that are waiting use it at once.")
                return redirect("web:agent", slug=slug)
            form.add_error(None, _CHANGED_MEANWHILE)
    return render(request, "web/tools/page.html", {**context, "baseline": baseline}, 400 if posted else 200)


@transaction.atomic
def _save(actor: Actor, agent: Agent, tool: str, draft: Json, baseline: str) -> str:
    """If someone else has changed the description, save nothing, and give the new baseline."""
    agent = get_object_or_404(Agent.objects.select_for_update(no_key=True), pk=agent.pk)
    stored = agent.tools.get(tool)
    if draft == (stored or {}):
        return ""
    if digest(stored) != baseline:
        return digest(stored)
    registry.save_agent(actor=actor, agent=agent, tools={**agent.tools, tool: draft})
    return ""
