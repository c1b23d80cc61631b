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


class Migration(migrations.Migration):
    dependencies = [("approvals", "0008_sharing_the_queue")]

    operations = [migrations.RunPython(fill_search_text)]
