from django.db import migrations, models

import approvals.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0011_pieces_and_slots"),
        ("auth", "0012_alter_user_first_name_max_length"),
    ]

    operations = [
        migrations.AddField(
            model_name="agent",
            name="former_slugs",
            field=approvals.models.fields.ExactJSONField(
                blank=True, default=list, editable=False, help_text="Each with the time until which it held."
            ),
        ),
        migrations.AddField(
            model_name="agent",
            name="sealed_auth",
            field=models.TextField(blank=True, editable=False),
        ),
        migrations.AddField(
            model_name="agent",
            name="sealed_client_certificate",
            field=models.TextField(blank=True, editable=False),
        ),
        migrations.AddField(
            model_name="auditentry",
            name="erased_at",
            field=models.DateTimeField(help_text="When content was erased from its data.", null=True),
        ),
        migrations.AddField(
            model_name="thread",
            name="erased_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="user",
            name="disabled_by_provider",
            field=models.BooleanField(default=False, editable=False),
        ),
        migrations.AddField(
            model_name="user",
            name="issuer",
            field=models.CharField(
                blank=True, editable=False, help_text="Their single sign-on provider.", max_length=2000
            ),
        ),
        migrations.AddField(
            model_name="user",
            name="subject",
            field=models.CharField(
                blank=True, editable=False, help_text="That provider's id for them.", max_length=255
            ),
        ),
        migrations.AlterField(
            model_name="user",
            name="role",
            field=models.CharField(
                choices=[
                    ("requester", "Requester"),
                    ("reviewer", "Reviewer"),
                    ("auditor", "Auditor"),
                    ("admin", "Admin"),
                ],
                default="requester",
                max_length=16,
            ),
        ),
        migrations.AddConstraint(
            model_name="user",
            constraint=models.UniqueConstraint(
                condition=models.Q(("subject", ""), _negated=True), fields=("issuer", "subject"), name="one_identity"
            ),
        ),
    ]
