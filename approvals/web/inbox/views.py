from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import reverse

from approvals import access
from approvals.access import Actor
from approvals.models.fields import new_id

from ..base import is_scripted, render, view
from ..rules.words import rule_names
from . import queries


def _chosen(request: HttpRequest, actor: Actor) -> tuple[queries.Filters, queries.Inbox]:
    filters = queries.Filters(request.GET)
    filters.is_valid()
    return filters, queries.Inbox(actor, filters.cleaned_data)


@view("GET")
def inbox(request: HttpRequest, actor: Actor) -> HttpResponse:
    filters, chosen = _chosen(request, actor)
    rows = chosen.rows()
    for_others = chosen.for_others
    agents = list(access.visible_agents(actor).only("slug", "name").prefetch_related("scope"))
    context = {
        "inbox": chosen,
        "rows": rows,
        "ignored": filters.errors,
        "waiting": queries.count(queries.waiting(actor).exclude(pk__in=for_others)),
        "for_others": for_others,
        "attention": queries.count(queries.needing_attention(actor)),
        "agents": agents,
        "mine": queries.count(queries.needing(actor, for_others)),
        "rules": sorted({*rule_names(actor), chosen.rule} - {""}),
        "tools": chosen.tools(agents),
        "is_new": not rows and not access.visible_threads(actor).exists(),
        "newest": new_id(),  # Ids rise with time, so any later batch has a larger one.
    }
    if is_scripted(request):
        return JsonResponse({"html": render_to_string("web/inbox/live.html", context, request)})
    return render(request, "web/inbox/page.html", context)


@view("GET")
def next_batch(request: HttpRequest, actor: Actor) -> HttpResponse:
    if thread := _chosen(request, actor)[1].next_to_review():
        return redirect("web:thread", pk=thread.pk)
    query = request.GET.copy()
    query.pop("after", None)
    return redirect(reverse("web:inbox", query=query))
