from typing import Any

from django.db import migrations
from django.db.models import Exists, F, OuterRef, Subquery


def note_gated_tools(apps: Any, schema_editor: object) -> None:
    gated_tool, item = apps.get_model("approvals", "GatedTool"), apps.get_model("approvals", "Item")
    asked = item.objects.exclude(tool="").order_by().values_list("batch__thread__agent", "tool").distinct()
    rows = [gated_tool(agent_id=agent_id, name=name[:200]) for agent_id, name in asked]
    gated_tool.objects.bulk_create(rows, batch_size=500, ignore_conflicts=True)


def end_earlier_credentials(apps: Any, schema_editor: object) -> None:
    """A client's headers and options were kept after its turn, and sent with other people's messages."""
    inputs, runs = apps.get_model("approvals", "ThreadInput").objects, apps.get_model("approvals", "Run").objects
    inputs.filter(thread__status="idle").exclude(sealed_headers="").update(sealed_headers="")
    someone_elses_turn = runs.filter(thread=OuterRef("thread"), turn=F("thread__turn"), kind="message").exclude(
        sender=F("thread__requester")
    )
    inputs.filter(Exists(someone_elses_turn)).update(sealed_headers="", options={})


def note_where_open_batches_were_asked(apps: Any, schema_editor: object) -> None:
    runs, threads = apps.get_model("approvals", "Run").objects, apps.get_model("approvals", "Thread").objects
    url = threads.filter(pk=OuterRef("thread")).values("agent__url")
    runs.filter(paused_for__status__in=["open", "submitted", "stalled"]).update(agent_url=Subquery(url))


class Migration(migrations.Migration):
    dependencies = [("approvals", "0002_fail_closed")]

    operations = [
        migrations.RunPython(step, migrations.RunPython.noop)
        for step in (note_gated_tools, end_earlier_credentials, note_where_open_batches_were_asked)
    ]
