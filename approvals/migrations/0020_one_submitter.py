from django.db import migrations, models

import approvals.models.fields


class Migration(migrations.Migration):
    dependencies = [("approvals", "0019_requester_groups")]

    operations = [
        migrations.AddField(
            "batch",
            "submitted_as",
            models.CharField(
                blank=True,
                choices=[
                    ("reviewer", "Reviewer"),
                    ("rules", "Rules"),
                    ("carry_over", "Carry Over"),
                    ("expiry", "Expiry"),
                    ("requester", "Requester"),
                    ("withdrawal", "Withdrawal"),
                ],
                max_length=16,
            ),
        ),
        migrations.AlterField(
            "agent",
            "dialect",
            models.CharField(blank=True, help_text="Leave empty to recognise it from each run.", max_length=40),
        ),
        migrations.AddField(
            "thread",
            "has_stalled",
            models.BooleanField(default=False, help_text="So that most threads never look for a recovery."),
        ),
        migrations.RenameField("threadinput", "said", "client_message_ids"),
        migrations.AlterField(
            "threadinput",
            "client_message_ids",
            approvals.models.fields.ExactJSONField(
                default=dict, help_text="How a gateway client knows its own messages."
            ),
        ),
    ]
