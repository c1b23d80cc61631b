from itertools import islice
from typing import Any

from django.db import migrations
from django.db.models import F, OuterRef, Subquery
from django.db.models.functions import Coalesce


def note_gated_tools(apps: Any, schema_editor: object) -> None:
    gated_tool, item = apps.get_model("approvals", "GatedTool"), apps.get_model("approvals", "Item")
    asked = item.objects.exclude(tool="").order_by().values_list("batch__thread__agent", "tool").distinct()
    rows = [gated_tool(agent_id=agent_id, name=name[:200]) for agent_id, name in asked]
    gated_tool.objects.bulk_create(rows, batch_size=500, ignore_conflicts=True)


def fill_runs_and_threads(apps: Any, schema_editor: object) -> None:
    def last_number(model: str) -> Coalesce:
        rows = apps.get_model("approvals", model).objects.filter(thread=OuterRef("pk"))
        return Coalesce(Subquery(rows.order_by("-number").values("number")[:1]), 0)

    runs, threads = apps.get_model("approvals", "Run").objects, apps.get_model("approvals", "Thread").objects
    threads.update(run_count=last_number("Run"), batch_count=last_number("Batch"))
    url = threads.filter(pk=OuterRef("thread")).values("agent__url")
    runs.filter(paused_for__status__in=["open", "submitted", "stalled"]).update(agent_url=Subquery(url))


def create_turns(apps: Any, schema_editor: object) -> None:
    turn, messages = (
        apps.get_model("approvals", "Turn"),
        apps.get_model("approvals", "Run").objects.filter(kind="message"),
    )
    rows = messages.values("id", "thread_id", "sender_id", "created_at", "turn").iterator()
    while some := [turn(number=row.pop("turn"), **row) for row in islice(rows, 1000)]:
        turn.objects.bulk_create(some)
    # A thread kept its client's options and headers even when someone else had spoken since. They end with their turn.
    stored = apps.get_model("approvals", "ThreadInput").objects.filter(thread=OuterRef("thread"))
    current = turn.objects.filter(number=F("thread__turn"), sender=F("thread__requester"))
    current.update(options=Subquery(stored.values("options")))
    current.exclude(thread__status="idle").update(sealed_headers=Subquery(stored.values("sealed_headers")))


class Migration(migrations.Migration):
    dependencies = [("approvals", "0002_turns_and_call_endings")]

    operations = [migrations.RunPython(step) for step in (note_gated_tools, fill_runs_and_threads, create_turns)]
