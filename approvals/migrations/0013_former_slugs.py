"""Finds each agent's former slugs in its first entry and its threads', so that Audit shows its whole trail."""

from typing import Any

from django.db import migrations
from django.db.models import Max, Min


def note_former_slugs(apps: Any, _: object) -> None:
    entries = apps.get_model("approvals", "AuditEntry").objects
    for agent in apps.get_model("approvals", "Agent").objects.all():
        spans = entries.filter(thread__agent=agent).values_list("agent").annotate(first=Min("at"), last=Max("at"))
        registered = entries.filter(action="agent.registered", at__gte=agent.created_at).order_by("at")
        slugs = [
            *registered.values_list("agent", "at")[:1],
            *((slug, last) for slug, _, last in spans.order_by("first")),
        ]
        for (slug, last), (following, _) in zip(slugs, [*slugs[1:], (agent.slug, None)], strict=False):
            later = entries.filter(action="agent.changed", agent=following, at__gte=last).order_by("at")
            renamed_at = next((entry.at for entry in later if "slug" in entry.data["changes"]), last)
            if following != slug:
                agent.former_slugs.append([slug, renamed_at.isoformat()])
        agent.save(update_fields=["former_slugs"])


class Migration(migrations.Migration):
    dependencies = [("approvals", "0012_company")]

    operations = [migrations.RunPython(note_former_slugs, migrations.RunPython.noop)]
