"""Slack: its accounts, messages and connection. Receivers gain a channel, and can be limited to rules."""

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import approvals.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0025_tools_and_masks"),
    ]

    operations = [
        migrations.CreateModel(
            name="SlackCode",
            fields=[
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("expires_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="SlackConnection",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("up_at", models.DateTimeField(null=True)),
                ("error", approvals.models.fields.StorableTextField(blank=True)),
            ],
        ),
        migrations.AddField(
            model_name="receiver",
            name="channel",
            field=models.CharField(
                blank=True, help_text="For Slack: the channel's id, such as C0123ABC.", max_length=200
            ),
        ),
        migrations.AddField(
            model_name="receiver",
            name="resting_until",
            field=models.DateTimeField(editable=False, help_text="Nothing is tried before this time.", null=True),
        ),
        migrations.AddField(
            model_name="receiver",
            name="rules",
            field=approvals.models.fields.ExactJSONField(
                blank=True, default=list, help_text="Only batches with an item under one of these rules."
            ),
        ),
        migrations.AddField(
            model_name="thread",
            name="is_in_slack",
            field=models.BooleanField(default=False, help_text="So that other threads never look for its messages."),
        ),
        migrations.AlterField(
            model_name="notification",
            name="status",
            field=models.CharField(
                choices=[
                    ("pending", "Pending"),
                    ("delivered", "Delivered"),
                    ("failed", "Failed"),
                    ("skipped", "Skipped"),
                ],
                default="pending",
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="receiver",
            name="kind",
            field=models.CharField(
                choices=[
                    ("webhook", "Webhook, for automation"),
                    ("apprise", "Apprise, for people"),
                    ("slack", "Slack, where people can decide"),
                ],
                default="webhook",
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="receiver",
            name="sealed_url",
            field=models.TextField(blank=True, editable=False),
        ),
        migrations.AlterField(
            model_name="vote",
            name="in_person",
            field=models.BooleanField(default=False, help_text="Known to have been given in a signed-in browser."),
        ),
        migrations.CreateModel(
            name="SlackMessage",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=approvals.models.fields.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("channel", models.CharField(blank=True, max_length=200)),
                (
                    "ts",
                    models.CharField(
                        blank=True, help_text="Slack's id for it. It is empty until it is posted.", max_length=40
                    ),
                ),
                (
                    "unanswered_posts",
                    models.PositiveIntegerField(default=0, help_text="Each of them may be in the channel too."),
                ),
                (
                    "digest",
                    models.CharField(
                        blank=True, help_text="Of what it shows, if that is known for sure.", max_length=71
                    ),
                ),
                (
                    "batch",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="approvals.batch"
                    ),
                ),
                (
                    "receiver",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="messages",
                        to="approvals.receiver",
                    ),
                ),
                (
                    "thread",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="slack_messages",
                        to="approvals.thread",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="SlackAccount",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=approvals.models.fields.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("team_id", models.CharField(max_length=40)),
                ("member_id", models.CharField(help_text="Slack's id for the user.", max_length=40)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="slack_accounts",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("team_id", "member_id"), name="one_user_per_slack_account")
                ],
            },
        ),
    ]
