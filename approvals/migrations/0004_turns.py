import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import approvals.models.fields


class Migration(migrations.Migration):
    dependencies = [("approvals", "0003_fail_closed_data")]

    operations = [
        migrations.AddField("thread", "batch_count", models.PositiveIntegerField(default=0)),
        migrations.AddField("thread", "run_count", models.PositiveIntegerField(default=0)),
        migrations.CreateModel(
            name="Turn",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=approvals.models.fields.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                (
                    "options",
                    approvals.models.fields.ExactJSONField(
                        default=dict, help_text="A gateway client's tools, context and forwardedProps."
                    ),
                ),
                (
                    "sealed_headers",
                    models.TextField(blank=True, help_text="A gateway client's headers, until the turn is over."),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "sender",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "thread",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="turns",
                        to="approvals.thread",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("thread", "number"), name="turn_number_in_thread")]
            },
        ),
    ]
