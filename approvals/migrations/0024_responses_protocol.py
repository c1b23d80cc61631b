from django.db import migrations, models

import approvals.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0023_requests"),
    ]

    operations = [
        migrations.AddField(
            model_name="agent",
            name="protocol",
            field=models.CharField(
                choices=[("ag-ui", "ag-ui"), ("responses", "responses")], default="ag-ui", max_length=16
            ),
        ),
        migrations.AddField(
            model_name="agent",
            name="sealed_request_fields",
            field=models.TextField(blank=True, editable=False),
        ),
        migrations.AddField(
            model_name="run",
            name="protocol",
            field=models.CharField(
                choices=[("ag-ui", "ag-ui"), ("responses", "responses")], default="ag-ui", max_length=16
            ),
        ),
        migrations.AddField(
            model_name="threadinput",
            name="session_id",
            field=approvals.models.fields.StorableTextField(
                blank=True, help_text="The sandbox that a Responses host has given the thread."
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
                    ("pause_wiped", "pause wiped"),
                    ("consent_needed", "consent needed"),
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
    ]
