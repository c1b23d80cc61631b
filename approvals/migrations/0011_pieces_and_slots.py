import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0010_people_in_the_chat"),
    ]

    operations = [
        migrations.RenameField("run", "request", "plain_request"),
        migrations.RenameField("event", "data", "plain_data"),
        migrations.AddField(
            model_name="event",
            name="packed_data",
            field=models.BinaryField(help_text="A long frame is stored here instead, in pieces.", null=True),
        ),
        migrations.AddField(
            model_name="receiver",
            name="old_secret_until",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="receiver",
            name="sealed_old_secret",
            field=models.TextField(blank=True, editable=False),
        ),
        migrations.AddField(
            model_name="run",
            name="packed_request",
            field=models.BinaryField(help_text="A long one is stored here instead, in pieces.", null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="queued_because",
            field=models.CharField(
                blank=True,
                choices=[
                    ("console_busy", "console busy"),
                    ("agent_busy", "agent busy"),
                    ("requester_busy", "requester busy"),
                ],
                max_length=16,
            ),
        ),
        migrations.CreateModel(
            name="Piece",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("number", models.PositiveIntegerField()),
                ("digest", models.BinaryField()),
                ("compressed", models.BinaryField()),
                (
                    "thread",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pieces",
                        to="approvals.thread",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("thread", "number"), name="piece_number_in_thread"),
                    models.UniqueConstraint(fields=("thread", "digest"), name="piece_once_in_thread"),
                ],
            },
        ),
    ]
