"""The audit trail, newest first, with the same filters as its export."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.text import Truncator

from approvals import access, audit
from approvals.access import Actor
from approvals.api.audit import AuditFilter
from approvals.models import ActorKind, Agent, AuditEntry, CalledTool, Thread
from approvals.presenting.presenter import Presenter
from approvals.threads import lists

from .base import render, view
from .display.audit_entries import gist
from .display.text import plain
from .rules.words import rule_names

_PAGE_SIZE = 50
_MOST_TOOLS = 200
_SUBJECTS = (
    "thread",
    "message",
    "item",
    "batch",
    "resume",
    "permit",
    "receipt",
    "call",
    "finding",
    "agent",
    "rule",
    "user",
    "sign_on",
    "token",
)


class _Paging(forms.Form):
    before = forms.UUIDField(required=False)


def _dress(form: forms.Form, *, by_call: bool) -> None:
    labels = {"actor": "Who", "actor_kind": "Acting as", "since": "Since (UTC)", "until": "Before (UTC)"}
    if by_call:
        labels["actor"] = "Who decided"
        form.fields["actor"].widget.attrs["placeholder"] = "A username, or rule:NAME"
    for field in form:
        field.label = labels.get(field.name, field.name.capitalize())
        field.help_text = ""
    form.fields["actor_kind"].widget.choices = [("", "Anyone"), *ActorKind.choices]
    form.fields["action"].widget.attrs |= {"list": "actions", "placeholder": "Such as item.voted"}
    form.fields["rule"].widget.attrs["list"] = "rules"
    # The console itself writes every `call.ended`, so in the list of calls these filters would choose nothing.
    for name in ("calls", *(("actor_kind", "token", "action") if by_call else ())):
        form.fields[name].widget = forms.HiddenInput()
    for name in ("since", "until"):
        form.fields[name].widget = forms.DateTimeInput({"type": "datetime-local"})


def _offer_choices(form: forms.Form, actor: Actor, agents: dict[str, Agent]) -> None:
    """Offer the choices by name.

    What the address asks for is always among them, though it may be too old to be listed, or gone.
    """
    threads = lists.visible_in_order(Thread.objects.all(), actor, "-pk").only("title", "created_at")
    tools = CalledTool.objects.filter(agent__in=[agent for agent in agents.values() if actor.rights.reads(agent)])
    if wanted := form.cleaned_data.get("thread"):
        asked_for = threads.filter(pk=wanted)
    else:
        asked_for = threads.none()
    choices = {
        "agent": {slug: str(agent) for slug, agent in agents.items()},
        "tool": {name: name for name in tools.order_by("name").values_list("name", flat=True)[:_MOST_TOOLS]},
        "thread": {
            str(each.pk): f"{Truncator(each.title).chars(50)} ({each.created_at:%d %b %H:%M})"
            for each in (*asked_for, *threads[:_PAGE_SIZE])
        },
    }
    for name, known in choices.items():
        given = form.data.get(name, "")
        shown = {"": f"All {name}s", **known}
        shown.setdefault(given, given)
        form.fields[name].widget = forms.Select(choices=[(value, plain(label)) for value, label in shown.items()])


@view("GET")
def trail(request: HttpRequest, actor: Actor) -> HttpResponse:
    filters = AuditFilter(request.GET, AuditEntry.objects.all())
    filters.is_valid()  # The tab must stay when another filter is wrong.
    by_call = bool(filters.form.cleaned_data.get("calls"))
    _dress(filters.form, by_call=by_call)
    agents = access.visible_agents(actor).only("slug", "name").prefetch_related("scope")
    _offer_choices(filters.form, actor, by_slug := {agent.slug: agent for agent in agents})
    paging = _Paging(request.GET)
    if filters.is_valid():
        entries = filters.qs
    else:
        entries = AuditEntry.objects.none()
    if paging.is_valid() and paging.cleaned_data["before"]:
        entries = entries.filter(pk__lt=paging.cleaned_data["before"])
    found = list(lists.visible_in_order(entries, actor, "-pk", "thread__").prefetch_related("thread")[: _PAGE_SIZE + 1])
    found = Presenter().all_shown(found)
    for entry in found:
        entry.data = audit.data_for(actor, entry)
    context = {
        "form": filters.form,
        "rows": [(each, gist(each), by_slug.get(each.agent, each.agent)) for each in found[:_PAGE_SIZE]],
        "by_call": by_call,
        "is_filtered": any(value for name, value in request.GET.items() if name != "calls"),
        "next_page": len(found) > _PAGE_SIZE and found[_PAGE_SIZE - 1].pk,
        "rules": sorted(rule_names(actor)),
        "actions": sorted({*_SUBJECTS, *(each.action for each in found)}),
    }
    return render(request, "web/audit.html", context, 200 if filters.is_valid() else 400)
