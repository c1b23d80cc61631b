"""Agents: their users see their names, their reviewers see how they behave, and admins see and change the rest."""

from django.conf import settings
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from approvals import access
from approvals.access import Actor
from approvals.agents import cautions, registry
from approvals.agui.protocol import dialects
from approvals.agui.protocol.dialects.base import Dialect
from approvals.common.errors import ApplicationError
from approvals.core.limits import LONGEST_LIST
from approvals.core.tools import Description
from approvals.models import Agent, RecoveryMode, Run, RunStatus

from ..base import add_form_errors, render, view
from ..rules.words import shown_rules
from .forms import HOSTED_FIELDS, AgentForm, NewAgentForm

_CHAT_SECTION = "For a chat application"  # It is open for a new agent too, so that what it proposes is seen.
_DECIDING_SECTION = "Who asks, who decides, and by when"
_SECTIONS = {
    "Connection": ("kind", "slug", "url", "protocol", "name", "description", "headers", "clear_headers"),
    "For a hosted agent: request fields, expiring tokens and certificates": HOSTED_FIELDS,
    _DECIDING_SECTION: (
        "required_approvals",
        "allow_self_approval",
        "groups",
        "using_groups",
        "deadline_seconds",
        "remind_seconds",
        "permit_seconds",
    ),
    _CHAT_SECTION: ("on_client_stop", "recovery", "hold_seconds", "client_tools", "forward_headers"),
}
_OTHER_SECTION = "Framework"
_FOR_BOTH_KINDS = ("kind", "slug", "name", "description", *_SECTIONS[_DECIDING_SECTION])
_ADDED_A_PROGRAM = "The agent is saved. Give the program a token, and copy the lines below into it."
_ADDED = "The agent is saved. The console has not contacted it yet, so start a thread to see that it answers."


@view("GET")
def index(request: HttpRequest, actor: Actor) -> HttpResponse:
    every = access.visible_agents(actor).prefetch_related("scope")
    rows = [(agent, _dialect_of(agent), actor.rights.reads(agent)) for agent in every]
    return render(request, "web/agents/index.html", {"rows": rows})


@view("GET")
def detail(request: HttpRequest, actor: Actor, slug: str) -> HttpResponse:
    agent = get_object_or_404(access.visible_agents(actor), slug=slug)
    runs = Run.objects.filter(thread__agent=agent)
    context = {
        "sent_runs": runs.filter(status=RunStatus.SENT).select_related("thread").order_by("sent_at"),
        "queued_runs": runs.filter(status=RunStatus.QUEUED),
        "agent": agent,
        "dialect": _dialect_of(agent),
        "may_read": actor.rights.reads(agent),
        "cautions": cautions.about_agent(agent) if actor.rights.is_admin else [],
        "rules": shown_rules(agent, agent.rules),
        "tools": _tools_of(agent),
        "console_url": settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/"),
        "gateway": request.build_absolute_uri(f"/agui/{agent.slug}/"),
    }
    return render(request, "web/agents/detail.html", context)


def _tools_of(agent: Agent) -> list[tuple[str, Description]]:
    """List the tools that are described or have been called."""
    called = agent.called_tools.order_by("name").values_list("name", flat=True)[:LONGEST_LIST]
    return [(name, Description.of(agent.tools, name)) for name in sorted({*agent.tools, *called})]


def _dialect_of(agent: Agent) -> Dialect | None:
    if agent.dialect_name:
        return dialects.named(agent.dialect_name)
    return None


@view("GET", "POST")
def edit(request: HttpRequest, actor: Actor, slug: str = "") -> HttpResponse:
    access.require_admin(actor)
    form_class = AgentForm if slug else NewAgentForm
    if request.method != "POST":
        return _form_page(request, form_class(instance=get_object_or_404(Agent, slug=slug) if slug else None), slug)
    with transaction.atomic():
        if slug:
            agent = get_object_or_404(Agent.objects.select_for_update(no_key=True), slug=slug)
        else:
            agent = None
        form = form_class(request.POST, instance=agent, actor=actor)
        if form.is_valid():
            try:
                saved = form.save_as(actor)
            except ApplicationError as error:
                add_form_errors(form, error)
            else:
                form.note_saved()
                if agent:
                    messages.success(request, "The agent's settings are saved.")
                else:
                    messages.success(request, _ADDED_A_PROGRAM if saved.asks_for_itself else _ADDED)
                return redirect("web:agent", slug=saved.slug)
    return _form_page(request, form, slug)


@view("POST")
def recover_automatically(request: HttpRequest, actor: Actor, slug: str) -> HttpResponse:
    access.require_admin(actor)
    registry.save_agent(actor=actor, agent=get_object_or_404(Agent, slug=slug), recovery=RecoveryMode.AUTOMATIC)
    messages.success(request, "Recovery is now automatic. A thread that is already stuck still needs a reviewer.")
    return redirect("web:agent", slug=slug)


def _form_page(request: HttpRequest, form: AgentForm, slug: str) -> HttpResponse:
    placed = {name for names in _SECTIONS.values() for name in names}
    names = {**_SECTIONS, _OTHER_SECTION: [name for name in form.fields if name not in placed]}
    sections = [(title, [form[name] for name in each if name in form.fields]) for title, each in names.items()]
    context = {
        "form": form,
        "slug": slug,
        "sections": sections,
        "chat_section": _CHAT_SECTION,
        "is_a_program": bool(slug) and not form.initial["url"],
        "for_both_kinds": _FOR_BOTH_KINDS,
    }
    return render(request, "web/agents/form.html", context, 400 if form.errors else 200)
