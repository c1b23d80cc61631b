from collections import Counter
from typing import Any

from django.db import migrations
from django.db.models import Exists, F, OuterRef

from approvals.core import figures
from approvals.core.votes import Decision


def count_past_calls(apps: Any, schema_editor: object) -> None:
    item, call, row = (apps.get_model("approvals", name) for name in ("Item", "ToolCall", "DailyFigure"))
    decided = item.objects.filter(kind="approval", decision__isnull=False, batch__submitted_at__isnull=False)
    over = call.objects.exclude(decision="").exclude(status__in=["waiting", "running"])
    over.filter(Exists(decided.filter(tool_call=OuterRef("pk")))).update(counted_as=F("status"))
    columns = ["batch__thread__agent", "batch__created_at", "batch__submitted_at", "carried_from", "decision"]
    columns += ["tool_call", "tool_call__name", "tool_call__status", "tool_call__decision"]
    counts: Counter[tuple[Any, figures.Figure]] = Counter()
    last = None
    rows = decided.filter(tool_call__counted_as__gt="").order_by("tool_call").values_list(*columns).iterator()
    for agent, asked_at, decided_at, origin, decision, call_id, tool, status, action in rows:
        if call_id != last and decision["action"] == action:  # several items may be about one call
            last, times = call_id, {"asked_at": asked_at, "decided_at": decided_at}
            for figure, change in figures.changes(
                tool, Decision(**decision), **times, carried=bool(origin), was="", now=status
            ):
                counts[agent, figure] += change
    row.objects.bulk_create(
        (row(agent_id=agent, **figure._asdict(), count=count) for (agent, figure), count in counts.items()), 500
    )


class Migration(migrations.Migration):
    dependencies = [("approvals", "0006_rules")]

    operations = [migrations.RunPython(count_past_calls)]
