"""The Insights page. Its charts are SVG, sized by attributes, because the pages allow no inline style."""

from dataclasses import dataclass
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse

from approvals import access
from approvals.access import Actor
from approvals.calls import insights

from .base import render, view

_PERIODS = (7, insights.USUAL_DAYS, 90, 365)


class _Filters(forms.Form):
    agent = forms.SlugField(required=False)
    days = forms.IntegerField(required=False, min_value=1, max_value=insights.LONGEST_DAYS)


@dataclass(frozen=True)
class Column:
    """One day's bar, in a chart that is as tall as its busiest day has calls."""

    day: insights.Day
    tallest: int

    @property
    def parts(self) -> list[dict[str, Any]]:
        parts = []
        top = self.tallest
        for name in ("people", "rules", "expired"):
            if height := getattr(self.day, name):
                parts.append({"name": name, "top": (top := top - height), "height": height})
        return parts


@view("GET")
def page(request: HttpRequest, actor: Actor) -> HttpResponse:
    filters = _Filters(request.GET)
    filters.is_valid()
    slug = filters.cleaned_data.get("agent", "")
    days = filters.cleaned_data.get("days") or insights.USUAL_DAYS
    figures = insights.insights(actor=actor, slug=slug, days=days)
    tallest = max(day.total for day in figures.days)
    context = {
        "ignored": filters.errors,
        "agents": access.readable_agents(actor),
        "slug": slug,
        "days": days,
        "periods": sorted({*_PERIODS, days}),
        "figures": figures,
        "totals": {
            name: sum(getattr(day, name) for day in figures.days) for name in ("total", "rules", "people", "expired")
        },
        "tallest": tallest,
        "columns": [Column(day, tallest) for day in figures.days],
        "approved": sum(figures.endings.values()),
        "candidates": [tool for tool in figures.tools if tool.always_approved],
    }
    return render(request, "web/insights.html", context)
