from itertools import islice
from typing import Any

from django.db import migrations

from approvals.core.items import search_text


def fill_search_text(apps: Any, schema_editor: object) -> None:
    items = apps.get_model("approvals", "Item").objects
    ids = iter(list(items.values_list("pk", flat=True)))
    while some := list(islice(ids, 200)):
        rows = list(items.filter(pk__in=some).only("message", "facts"))
        for row in rows:
            row.search_text = search_text(row.message, row.facts)
        items.bulk_update([row for row in rows if row.search_text], ["search_text"])


def fill_called_tools(apps: Any, schema_editor: object) -> None:
    tool = apps.get_model("approvals", "CalledTool")
    calls = apps.get_model("approvals", "ToolCall").objects.exclude(name="").order_by()
    longest = tool._meta.get_field("name").max_length
    called = {(agent, name[:longest]) for agent, name in calls.values_list("thread__agent", "name").distinct()}
    tool.objects.bulk_create([tool(agent_id=agent, name=name) for agent, name in called], ignore_conflicts=True)


class Migration(migrations.Migration):
    dependencies = [("approvals", "0008_sharing_the_queue")]

    operations = [
        migrations.RunPython(step, migrations.RunPython.noop) for step in (fill_search_text, fill_called_tools)
    ]
