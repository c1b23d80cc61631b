"""The audit trail, newest first, with the same filters as its export."""

from django import forms
from django.http import HttpRequest, HttpResponse

from approvals.api.audit import AuditFilter
from approvals.core.values import as_text, readable
from approvals.core.votes import voter_in_words
from approvals.models import ActorKind, AuditEntry
from approvals.services import lists
from approvals.services.access import Actor

from .base import render, view
from .display import labels
from .rules.words import rule_names

_PAGE_SIZE = 50
_GIST = ("action", "recovery", "code", "tool", "status", "voter", "user", "name", "rule")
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
    "token",
)


class _Paging(forms.Form):
    before = forms.UUIDField(required=False)


def _dress(form: forms.Form, *, by_call: bool) -> None:
    labels = {"actor": "Who", "actor_kind": "Acting as", "since": "Since (UTC)", "until": "Before (UTC)"}
    for field in form:
        field.label, field.help_text = labels.get(field.name, field.name.capitalize()), ""
    form.fields["actor_kind"].widget.choices = [("", "Anyone"), *ActorKind.choices]
    form.fields["action"].widget.attrs["list"] = "actions"
    form.fields["rule"].widget.attrs["list"] = "rules"
    # The console itself writes every `call.ended`, so in the list of calls these filters would choose nothing.
    for name in ("calls", *(("actor", "actor_kind", "token", "action") if by_call else ())):
        form.fields[name].widget = forms.HiddenInput()
    for name in ("since", "until"):
        form.fields[name].widget = forms.DateTimeInput({"type": "datetime-local"})


def _gist(entry: AuditEntry) -> str:
    data = entry.data
    if entry.action == "call.ended":
        decided = " by ".join(
            filter(None, [labels.BADGES[data["action"]][0], ", ".join(map(voter_in_words, data["by"]))])
        )
        return " · ".join([labels.BADGES[data["status"]][0], decided, f"{data['tool']} {readable(data['arguments'])}"])
    return " · ".join(filter(None, (as_text(data.get(key)) for key in _GIST)))


@view("GET")
def trail(request: HttpRequest, actor: Actor) -> HttpResponse:
    filters = AuditFilter(request.GET, AuditEntry.objects.all())
    filters.is_valid()  # so that the tab stays when another filter is wrong
    by_call = bool(filters.form.cleaned_data.get("calls"))
    _dress(filters.form, by_call=by_call)
    paging = _Paging(request.GET)
    entries = filters.qs if filters.is_valid() else AuditEntry.objects.none()
    if paging.is_valid() and paging.cleaned_data["before"]:
        entries = entries.filter(pk__lt=paging.cleaned_data["before"])
    found = list(lists.visible_in_order(entries, actor, "-pk", "thread__").prefetch_related("thread")[: _PAGE_SIZE + 1])
    context = {
        "form": filters.form,
        "rows": [(each, _gist(each)) for each in found[:_PAGE_SIZE]],
        "by_call": by_call,
        "is_filtered": any(value for name, value in request.GET.items() if name != "calls"),
        "next_page": len(found) > _PAGE_SIZE and found[_PAGE_SIZE - 1].pk,
        "rules": sorted(rule_names(actor)),
        "actions": sorted({*_SUBJECTS, *(each.action for each in found)}),
    }
    return render(request, "web/audit.html", context, 200 if filters.is_valid() else 400)
