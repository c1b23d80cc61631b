from django.conf import settings
from django.db import migrations, models
from django.utils import timezone

from approvals.models.agents import validate_tool_names
from approvals.models.fields import ExactJSONField, new_id

FINDING_CODES = (
    "approval_unconfirmed interrupt_reissued tool_failed possibly_ran_twice result_after_rejection "
    "ran_before_decision arguments_differ not_deliverable delivery_unknown run_failed call_unanswered "
    "outcome_unknown loop_stopped agent_url_changed interrupt_missing snapshot_incomplete protocol_violation"
).split()


class Migration(migrations.Migration):
    dependencies = [("approvals", "0001_initial")]

    operations = [
        migrations.AddField(
            "agent",
            "client_tools",
            ExactJSONField(
                blank=True,
                null=True,
                validators=[validate_tool_names],
                help_text="The only tools that a gateway client may declare. With null, any that is not the agent's own.",
            ),
        ),
        migrations.AddField(
            "run", "agent_url", models.CharField(blank=True, help_text="Where it was sent.", max_length=2000)
        ),
        migrations.AddField("thread", "batch_count", models.PositiveIntegerField(default=0)),
        migrations.AddField("thread", "run_count", models.PositiveIntegerField(default=0)),
        migrations.AddField(
            "toolcall",
            "ended_as",
            models.CharField(blank=True, help_text="Its status, as the audit trail last gave it.", max_length=16),
        ),
        migrations.AddField(
            "toolcall",
            "ended_entry",
            models.OneToOneField("approvals.auditentry", models.PROTECT, null=True, related_name="latest_of_call"),
        ),
        migrations.AddField("toolcall", "sent_payloads", ExactJSONField(default=list)),
        migrations.AlterField(
            "finding",
            "code",
            models.CharField(choices=[(code, code.replace("_", " ")) for code in FINDING_CODES], max_length=32),
        ),
        migrations.AlterField("threadinput", "state", ExactJSONField(default=dict, null=True)),
        migrations.CreateModel(
            "GatedTool",
            [
                ("id", models.UUIDField(default=new_id, editable=False, primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=200)),
                ("agent", models.ForeignKey("approvals.agent", models.CASCADE, "gated_tools", db_index=False)),
            ],
            {"constraints": [models.UniqueConstraint(fields=("agent", "name"), name="gated_tool_once_per_agent")]},
        ),
        migrations.CreateModel(
            "Turn",
            [
                ("id", models.UUIDField(default=new_id, editable=False, primary_key=True, serialize=False)),
                ("number", models.PositiveIntegerField()),
                (
                    "options",
                    ExactJSONField(default=dict, help_text="A gateway client's tools, context and forwardedProps."),
                ),
                (
                    "sealed_headers",
                    models.TextField(blank=True, help_text="A gateway client's headers, until the turn is over."),
                ),
                ("created_at", models.DateTimeField(default=timezone.now)),
                ("sender", models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, "+")),
                ("thread", models.ForeignKey("approvals.thread", models.CASCADE, "turns", db_index=False)),
            ],
            {"constraints": [models.UniqueConstraint(fields=("thread", "number"), name="turn_number_in_thread")]},
        ),
    ]
