import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import approvals.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0004_drop_moved_columns"),
    ]

    operations = [
        migrations.AddField(
            model_name="agent",
            name="guarded_tools",
            field=approvals.models.fields.ExactJSONField(
                default=list, editable=False, help_text="Those that its latest reply named."
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="grant_ended",
            field=models.BooleanField(default=False, help_text="Set just before it ends, if it has guarded tools."),
        ),
        migrations.AddField(
            model_name="run",
            name="grant_hash",
            field=models.CharField(blank=True, editable=False, max_length=64, null=True, unique=True),
        ),
        migrations.AddField(
            model_name="run",
            name="guarded_tools",
            field=approvals.models.fields.ExactJSONField(default=list, help_text="Those that its response named."),
        ),
        migrations.AddField(
            model_name="thread",
            name="has_permits",
            field=models.BooleanField(default=False, help_text="So that a thread with no guard never looks for any."),
        ),
        migrations.AddField(
            model_name="toolcall",
            name="receipt",
            field=approvals.models.fields.ExactJSONField(
                help_text="The status and result that the tool itself gave, through the guard.", null=True
            ),
        ),
        migrations.AlterField(
            model_name="batch",
            name="stall",
            field=models.CharField(
                blank=True,
                choices=[
                    ("undelivered", "undelivered"),
                    ("invalid", "invalid"),
                    ("forgotten", "forgotten"),
                    ("spent", "spent"),
                    ("unknown", "unknown"),
                    ("partial", "partial"),
                    ("reissued", "reissued"),
                    ("dropped", "dropped"),
                    ("held", "held"),
                    ("would_rerun", "would rerun"),
                ],
                help_text="Why it last stalled.",
                max_length=16,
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
            model_name="run",
            name="stall",
            field=models.CharField(
                blank=True,
                choices=[
                    ("undelivered", "undelivered"),
                    ("invalid", "invalid"),
                    ("forgotten", "forgotten"),
                    ("spent", "spent"),
                    ("unknown", "unknown"),
                    ("partial", "partial"),
                    ("reissued", "reissued"),
                    ("dropped", "dropped"),
                    ("held", "held"),
                    ("would_rerun", "would rerun"),
                ],
                help_text="What it recovers from.",
                max_length=16,
            ),
        ),
        migrations.CreateModel(
            name="Permit",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=approvals.models.fields.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "attempt",
                    models.CharField(
                        help_text="The guard's own name for its request, to know a repeat by.", max_length=200
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "run",
                    models.ForeignKey(
                        help_text="The run in which the tool started.",
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="permits",
                        to="approvals.run",
                    ),
                ),
                (
                    "tool_call",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="permit", to="approvals.toolcall"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
