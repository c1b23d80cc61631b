import django.core.validators
import django.db.models.deletion
from django.db import migrations, models

import approvals.models.agents
import approvals.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0022_drop_old_shapes"),
    ]

    operations = [
        migrations.CreateModel(
            name="Request",
            fields=[
                (
                    "thread",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="request",
                        serialize=False,
                        to="approvals.thread",
                    ),
                ),
                (
                    "job",
                    approvals.models.fields.StorableTextField(
                        blank=True, db_index=True, help_text="The run of a job or coding agent that it is part of."
                    ),
                ),
                ("token", models.CharField(blank=True, help_text="The prefix of the token that asked.", max_length=8)),
                (
                    "body_digest",
                    models.CharField(
                        blank=True, help_text="A repeat of its key must have the same body.", max_length=64
                    ),
                ),
                (
                    "stopped_at",
                    models.DateTimeField(
                        help_text="When a reviewer gave it up, or took its approvals back.", null=True
                    ),
                ),
                (
                    "lapses_at",
                    models.DateTimeField(
                        db_index=True, help_text="When its next permit or receipt is overdue.", null=True
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="agent",
            name="permit_seconds",
            field=models.PositiveIntegerField(
                default=3600,
                help_text="How long a program has to start an approved call, and then to say how it ended.",
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(31536000),
                ],
            ),
        ),
        migrations.AddField(
            model_name="item",
            name="before",
            field=approvals.models.fields.ExactJSONField(
                help_text="The current values that the call would replace.", null=True
            ),
        ),
        migrations.AlterField(
            model_name="agent",
            name="url",
            field=models.CharField(
                blank=True,
                help_text="A program that asks for itself has none.",
                max_length=2000,
                validators=[approvals.models.agents.validate_url],
                verbose_name="URL",
            ),
        ),
        migrations.AlterField(
            model_name="batch",
            name="run",
            field=models.ForeignKey(
                help_text="The run that paused, if any.",
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="paused_for",
                to="approvals.run",
            ),
        ),
        migrations.AlterField(
            model_name="finding",
            name="run",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="findings", to="approvals.run"
            ),
        ),
        migrations.AlterField(
            model_name="permit",
            name="run",
            field=models.ForeignKey(
                help_text="The run in which the tool started, if any.",
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="permits",
                to="approvals.run",
            ),
        ),
    ]
