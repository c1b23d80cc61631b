from django.db import migrations, models

import approvals.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0014_voided_attempts"),
    ]

    operations = [
        migrations.AddField(
            model_name="agent",
            name="former_rule_names",
            field=approvals.models.fields.ExactJSONField(
                blank=True,
                default=dict,
                editable=False,
                help_text="By a rule's name: its former names, and until when.",
            ),
        ),
        migrations.AddField(
            model_name="thread",
            name="pending_notes",
            field=approvals.models.fields.ExactJSONField(
                default=list, help_text="Who said no, and their words, until a batch can show them."
            ),
        ),
        migrations.AlterField(
            model_name="agent",
            name="on_client_stop",
            field=models.CharField(
                choices=[("note", "Tell the reviewers in a note"), ("withdraw", "Withdraw the request")],
                default="withdraw",
                help_text="They say no by cancelling, or by writing again before the agent has finished.",
                max_length=16,
                verbose_name="when the person in the chat says no",
            ),
        ),
        migrations.AlterField(
            model_name="agent",
            name="recovery",
            field=models.CharField(
                choices=[("manual", "Manual"), ("automatic", "Automatic")],
                default="automatic",
                help_text="With automatic, the console takes resend_remaining and reask by itself.",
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
                    ("pause_wiped", "pause wiped"),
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
            model_name="thread",
            name="said_no",
            field=models.CharField(
                blank=True,
                choices=[
                    ("noted", "reviewers are told"),
                    ("pending", "it withdraws the next batch"),
                    ("withdrawn", "it has withdrawn a batch"),
                ],
                help_text="Whether someone has said no since the last message.",
                max_length=16,
            ),
        ),
    ]
