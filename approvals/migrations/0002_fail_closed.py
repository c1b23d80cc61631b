import django.db.models.deletion
from django.db import migrations, models

import approvals.models.agents
import approvals.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="agent",
            name="client_tools",
            field=approvals.models.fields.ExactJSONField(
                blank=True,
                help_text="The only tools that a gateway client may declare. With null, any that is not the agent's own.",
                null=True,
                validators=[approvals.models.agents.validate_tool_names],
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="agent_url",
            field=models.CharField(blank=True, help_text="Where it was sent.", max_length=2000),
        ),
        migrations.AddField(
            model_name="toolcall",
            name="ended_as",
            field=models.CharField(blank=True, help_text="Its status, as the audit trail last gave it.", max_length=16),
        ),
        migrations.AddField(
            model_name="toolcall",
            name="ended_entry",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="latest_of_call",
                to="approvals.auditentry",
            ),
        ),
        migrations.AddField(
            model_name="toolcall",
            name="sent_payloads",
            field=approvals.models.fields.ExactJSONField(default=list),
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
                    ("agent_url_changed", "agent url changed"),
                    ("interrupt_missing", "interrupt missing"),
                    ("snapshot_incomplete", "snapshot incomplete"),
                    ("protocol_violation", "protocol violation"),
                ],
                max_length=32,
            ),
        ),
        migrations.AlterField(
            model_name="threadinput",
            name="options",
            field=approvals.models.fields.ExactJSONField(
                default=dict, help_text="This turn's tools, context and forwardedProps, if a client began it."
            ),
        ),
        migrations.AlterField(
            model_name="threadinput",
            name="sealed_headers",
            field=models.TextField(blank=True, help_text="The client's forwarded headers, until its turn is over."),
        ),
        migrations.AlterField(
            model_name="threadinput",
            name="state",
            field=approvals.models.fields.ExactJSONField(default=dict, null=True),
        ),
        migrations.CreateModel(
            name="GatedTool",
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
                        related_name="gated_tools",
                        to="approvals.agent",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("agent", "name"), name="gated_tool_once_per_agent")],
            },
        ),
    ]
