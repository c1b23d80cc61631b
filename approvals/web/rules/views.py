"""Changing an agent's rules, and trying them before they are saved."""

from collections import defaultdict
from typing import Any

from django import forms
from django.contrib import messages
from django.core import signing
from django.db import transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.loader import render_to_string
from django.urls import reverse

from approvals import access
from approvals.access import Actor
from approvals.agents import registry, rule_trial
from approvals.common.errors import ApplicationError
from approvals.models import Agent, BatchStatus, Item
from approvals.presenting.presenter import Presenter

from ..base import is_scripted, render, view
from .draft import Draft
from .words import shown_rules

_TOO_WIDE = (
    "No rule was made, because it would have matched other calls too. This call's arguments are too long for a "
    "condition, or cannot be read. You can add a rule of your own."
)
_HAS_A_MASK = (
    "No rule was made, because this call has a masked value, and every reviewer can read a rule's condition. You can "
    "add a rule of your own."
)


class _Suggestion(forms.Form):
    item = forms.UUIDField(required=False)
    tool = forms.CharField(required=False)


@view("GET", "POST")
def edit(request: HttpRequest, actor: Actor, slug: str) -> HttpResponse:
    access.require_admin(actor)
    agent = get_object_or_404(Agent, slug=slug)
    if request.method != "POST":
        return _page(request, _first_draft(request, agent))
    try:
        draft = Draft.posted(agent, request.POST)
    except signing.BadSignature:
        messages.error(request, "That form could not be read, so nothing was changed.")
        return _go_to(request, reverse("web:rules", args=[slug]))
    button = request.POST.get("do", "")
    if not draft.act(button):
        return _page(request, draft, status=400)
    try:
        if button == "try":
            return _page(request, draft, **_tried(actor, draft))
        if button == "save":
            return _save(request, actor, draft)
        return _page(request, draft)
    except ApplicationError as error:
        return _page(request, draft, status=400, problems=[each.detail for each in error.errors])


def _first_draft(request: HttpRequest, agent: Agent) -> Draft:
    draft = Draft(agent, agent.rules, agent.rules_digest)
    asked = _Suggestion(request.GET)
    if asked.is_valid() and asked.cleaned_data["item"]:
        item = get_object_or_404(Item, pk=asked.cleaned_data["item"], batch__thread__agent=agent)
        if _has_a_mask(item):
            messages.warning(request, _HAS_A_MASK)
        elif not draft.suggest_from(item):
            messages.warning(request, _TOO_WIDE)
    elif tool := asked.cleaned_data.get("tool"):
        draft.suggest(tool)
    elif not agent.rules:
        draft.act("add")
    return draft


def _has_a_mask(item: Item) -> bool:
    shown = Presenter().shown(item)
    return (shown.argument_sources, shown.decision) != (item.argument_sources, item.decision)


def _tried(actor: Actor, draft: Draft) -> dict[str, Any]:
    trial = rule_trial.try_rules(actor=actor, agent=draft.agent, rules=draft.rules)
    errors = defaultdict(list)
    for each in trial.errors:
        errors[each.detail].append(each.item)
    draft.focus = "trial"
    by_rule = [(each["name"], trial.by_rule[each["name"]]) for each in draft.rules]
    return {"trial": trial, "by_rule": by_rule, "trial_errors": list(errors.items())}


def _save(request: HttpRequest, actor: Actor, draft: Draft) -> HttpResponse:
    with transaction.atomic():
        draft.agent = get_object_or_404(Agent.objects.select_for_update(no_key=True), pk=draft.agent.pk)
        is_in_conflict = draft.is_changed and draft.baseline != draft.agent.rules_digest
        if draft.is_changed and not is_in_conflict:
            registry.save_agent(actor=actor, agent=draft.agent, rules=draft.rules)
    if is_in_conflict:
        draft.baseline = draft.agent.rules_digest
        draft.focus = "conflict"
        return _page(
            request, draft, status=409, is_in_conflict=True, theirs=shown_rules(draft.agent, draft.agent.rules)
        )
    said = "The rules are saved."
    if waiting := Item.objects.filter(batch__thread__agent=draft.agent, batch__status=BatchStatus.OPEN).count():
        said += f" Calls that were already waiting ({waiting:,}) are not approved by them, but may be rejected."
    messages.success(request, said)
    return _go_to(request, reverse("web:agent", args=[draft.agent.slug]))


def _go_to(request: HttpRequest, path: str) -> HttpResponse:
    if is_scripted(request):
        return JsonResponse({"next": path})
    return redirect(path)


def _page(request: HttpRequest, draft: Draft, status: int = 200, **context: Any) -> HttpResponse:
    context |= {"agent": draft.agent, "draft": draft, "rules": shown_rules(draft.agent, draft.rules)}
    if is_scripted(request):
        return JsonResponse({"html": render_to_string("web/rules/draft.html", context, request)}, status=status)
    return render(request, "web/rules/page.html", context, status)
