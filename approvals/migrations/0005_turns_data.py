from itertools import islice
from typing import Any

from django.db import migrations
from django.db.models import F, OuterRef, Subquery
from django.db.models.functions import Coalesce


def count_runs_and_batches(apps: Any, schema_editor: object) -> None:
    def last_number(model: str) -> Coalesce:
        rows = apps.get_model("approvals", model).objects.filter(thread=OuterRef("pk"))
        return Coalesce(Subquery(rows.order_by("-number").values("number")[:1]), 0)

    apps.get_model("approvals", "Thread").objects.update(run_count=last_number("Run"), batch_count=last_number("Batch"))


def create_turns(apps: Any, schema_editor: object) -> None:
    """Each turn began with one message run. Only a thread's last turn still has its options and headers."""
    turn, inputs = apps.get_model("approvals", "Turn"), apps.get_model("approvals", "ThreadInput").objects
    first_runs = apps.get_model("approvals", "Run").objects.filter(kind="message")
    rows = first_runs.values("id", "thread_id", "sender_id", "created_at", number_of_turn=F("turn")).iterator()
    while some := [turn(number=row.pop("number_of_turn"), **row) for row in islice(rows, 1000)]:
        turn.objects.bulk_create(some)
    own_input = inputs.filter(thread=OuterRef("thread"))
    turn.objects.filter(number=F("thread__turn")).update(
        options=Subquery(own_input.values("options")), sealed_headers=Subquery(own_input.values("sealed_headers"))
    )


class Migration(migrations.Migration):
    dependencies = [("approvals", "0004_turns")]

    operations = [migrations.RunPython(count_runs_and_batches), migrations.RunPython(create_turns)]
