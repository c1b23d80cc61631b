import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import approvals.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0007_count_past_calls"),
    ]

    operations = [
        migrations.AddField(
            model_name="agent",
            name="remind_seconds",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="Receivers of batch.overdue are told once of a batch that waits longer than this.",
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(31536000),
                ],
            ),
        ),
        migrations.AddField(
            model_name="batch",
            name="approvals_announced",
            field=models.PositiveSmallIntegerField(
                default=0, help_text="How many approvals an item had when another approver was last called for."
            ),
        ),
        migrations.AddField(
            model_name="batch",
            name="assignee",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="batch",
            name="remind_at",
            field=models.DateTimeField(db_index=True, help_text="When it is to be announced as overdue.", null=True),
        ),
        migrations.AddField(
            model_name="finding",
            name="times",
            field=models.PositiveIntegerField(default=1, help_text="With the warnings of its code that it superseded."),
        ),
        migrations.AddField(
            model_name="item",
            name="search_text",
            field=approvals.models.fields.StorableTextField(
                blank=True, help_text="Its message and facts, case-folded."
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="stopped_by",
            field=models.CharField(blank=True, max_length=150),
        ),
        migrations.AddField(
            model_name="toolcall",
            name="retry_of",
            field=models.PositiveIntegerField(
                help_text="The call that did not run, for which it was asked.", null=True
            ),
        ),
        migrations.AlterField(
            model_name="finding",
            name="code",
            field=models.CharField(
                choices=[
                    ("approval_unconfirmed", "approval unconfirmed"),
                    ("interrupt_reissued", "interrupt reissued"),
                    ("tool_failed", "tool failed"),
                    ("possibly_ran_twice", "possibly ran twice"),
                    ("result_after_rejection", "result after rejection"),
                    ("ran_before_decision", "ran before decision"),
                    ("arguments_differ", "arguments differ"),
                    ("not_deliverable", "not deliverable"),
                    ("delivery_unknown", "delivery unknown"),
                    ("run_failed", "run failed"),
                    ("call_unanswered", "call unanswered"),
                    ("outcome_unknown", "outcome unknown"),
                    ("loop_stopped", "loop stopped"),
                    ("blocked_by_guard", "blocked by guard"),
                    ("call_not_run", "call not run"),
                    ("confirmation_contradicted", "confirmation contradicted"),
                    ("guard_missing", "guard missing"),
                    ("agent_url_changed", "agent url changed"),
                    ("interrupt_missing", "interrupt missing"),
                    ("snapshot_incomplete", "snapshot incomplete"),
                    ("protocol_violation", "protocol violation"),
                ],
                max_length=32,
            ),
        ),
        migrations.AlterField(
            model_name="finding",
            name="resolution",
            field=models.CharField(
                blank=True,
                choices=[
                    ("evidence", "Evidence"),
                    ("recovery", "Recovery"),
                    ("acknowledged", "Acknowledged"),
                    ("confirmed", "Confirmed"),
                    ("abandoned", "Abandoned"),
                    ("superseded", "Superseded"),
                ],
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="receiver",
            name="events",
            field=approvals.models.fields.ExactJSONField(blank=True, default=list),
        ),
        migrations.CreateModel(
            name="Note",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=approvals.models.fields.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("by", models.CharField(max_length=150)),
                ("text", approvals.models.fields.ExactJSONField()),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "batch",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="notes", to="approvals.batch"
                    ),
                ),
            ],
            options={
                "ordering": ("id",),
            },
        ),
        migrations.CreateModel(
            name="CalledTool",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=approvals.models.fields.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="called_tools",
                        to="approvals.agent",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("agent", "name"), name="called_tool_once_per_agent")],
            },
        ),
    ]
