"""Bring what earlier releases stored into today's shapes, so that no code has to read two."""

import json
import zlib
from collections.abc import Iterator
from typing import Any

from django.db import migrations
from django.db.models import QuerySet, TextField, Value
from django.db.models.functions import Replace

_AT_ONCE = 200


def _in_groups(rows: QuerySet[Any]) -> Iterator[Any]:
    """Go through the rows with no cursor left open, so that each can be saved."""
    ids = list(rows.values_list("pk", flat=True))
    for start in range(0, len(ids), _AT_ONCE):
        yield from rows.filter(pk__in=ids[start : start + _AT_ONCE])


def _replaced(column: str, old: str, new: str) -> Replace:
    """Inside a JSON string a quote is escaped, so a quoted key is found only where it is one."""
    return Replace(column, Value(old), Value(new), output_field=TextField())


def name_each_submitter(apps: Any, schema_editor: object) -> None:
    unnamed = apps.get_model("approvals", "Batch").objects.filter(submitted_as="").exclude(submitted_by="")
    carried = apps.get_model("approvals", "Item").objects.filter(carried_from__isnull=False).values("batch")
    unnamed.filter(withdrawn=True).update(submitted_as="withdrawal")
    unnamed.filter(by_requester=True).update(submitted_as="requester")
    unnamed.filter(by_rules=True).update(submitted_as="rules")
    unnamed.filter(submitted_by="console", pk__in=carried).update(submitted_as="carry_over")
    unnamed.filter(submitted_by="console").update(submitted_as="expiry")
    unnamed.update(submitted_as="reviewer")


def mark_threads_that_have_stalled(apps: Any, schema_editor: object) -> None:
    stalled = apps.get_model("approvals", "Batch").objects.exclude(stall="").values("thread")
    apps.get_model("approvals", "Thread").objects.filter(pk__in=stalled).update(has_stalled=True)


def give_unnamed_threads_to_nobody(apps: Any, schema_editor: object) -> None:
    apps.get_model("approvals", "Thread").objects.filter(on_behalf_of=None).update(on_behalf_of="")


def rename_in_rulings(apps: Any, schema_editor: object) -> None:
    ruled = apps.get_model("approvals", "Item").objects.filter(ruling__isnull=False)
    ruled.update(ruling=_replaced("ruling", '"why_people":', '"reason_for_review":'))
    ruled.update(ruling=_replaced("ruling", '"agents_number":', '"also_needs_the_agents_quorum":'))


def list_the_verdicts_that_take_a_reason(apps: Any, schema_editor: object) -> None:
    items = apps.get_model("approvals", "Item").objects
    for old, new in (("true", "[true,false]"), ("false", "[]")):
        # A template is the admin's own JSON, and may have a key of the same name.
        rows = items.filter(answer_format__startswith='{"flag":', answer_format__contains=f'"reason":{old}')
        rows.update(answer_format=_replaced("answer_format", f'"reason":{old}', f'"reason":{new}'))


def note_echoes_as_sent(apps: Any, schema_editor: object) -> None:
    """The first release kept no payloads, but it did keep each echo of one as a placeholder."""
    calls = apps.get_model("approvals", "ToolCall").objects
    rows = calls.filter(sent_payloads=[], evidence__contains='"kind":"placeholder"').exclude(decision="")
    for call in _in_groups(rows.only("evidence")):
        call.sent_payloads = [_parsed(entry["text"]) for entry in call.evidence if entry["kind"] == "placeholder"]
        call.save(update_fields=["sent_payloads"])


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def list_the_ids_of_packed_texts(apps: Any, schema_editor: object) -> None:
    """An empty entry in the list of ids stands for a long string, so a text with no list gets one for each."""
    for model, column in (("Run", "packed_request"), ("Event", "packed_data")):
        rows = apps.get_model("approvals", model).objects.filter(**{f"{column}__isnull": False})
        for row in _in_groups(rows.only(column)):
            lists = json.loads(zlib.decompress(getattr(row, column)))
            if len(lists) == 2:
                ids = ["\0" * len(lists[1])]
                setattr(row, column, zlib.compress(json.dumps([*lists, ids]).encode()))
                row.save(update_fields=[column])


class Migration(migrations.Migration):
    dependencies = [("approvals", "0020_one_submitter")]

    operations = [
        migrations.RunPython(name_each_submitter),
        migrations.RunPython(mark_threads_that_have_stalled),
        migrations.RunPython(give_unnamed_threads_to_nobody),
        migrations.RunPython(rename_in_rulings),
        migrations.RunPython(list_the_verdicts_that_take_a_reason),
        migrations.RunPython(note_echoes_as_sent),
        migrations.RunPython(list_the_ids_of_packed_texts),
    ]
