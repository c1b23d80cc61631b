"""Descriptions of tools, known secrets, and the columns by which calls and messages are found."""

from uuid import UUID

import django.db.models.deletion
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

import approvals.models.fields


def mark_threads_as_outdated(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """The console then finds the secrets and subjects of stored threads, as it does after a change of settings."""
    apps.get_model("approvals", "Agent").objects.update(outdated_below=UUID(int=2**128 - 1))


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0024_responses_protocol"),
    ]

    operations = [
        migrations.CreateModel(
            name="Secret",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=approvals.models.fields.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("tool", approvals.models.fields.StorableTextField(blank=True)),
                ("path", approvals.models.fields.ExactJSONField(help_text="The keys that it stood under.")),
                ("value", approvals.models.fields.ExactJSONField()),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="agent",
            name="outdated_below",
            field=models.UUIDField(
                editable=False,
                help_text="Its threads with lower ids have yet to meet a change of its tools.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="agent",
            name="tools",
            field=approvals.models.fields.ExactJSONField(
                blank=True, default=dict, help_text="By a tool's name: how its cards read."
            ),
        ),
        migrations.AddField(
            model_name="message",
            name="search_text",
            field=approvals.models.fields.StorableTextField(
                blank=True, help_text="Its text if a requester sent it, masked and case-folded."
            ),
        ),
        migrations.AddField(
            model_name="thread",
            name="has_secrets",
            field=models.BooleanField(default=False, help_text="So that most threads never look for any."),
        ),
        migrations.AddField(
            model_name="toolcall",
            name="proposed_subject",
            field=models.UUIDField(help_text="The same before an edit, if that changed it.", null=True),
        ),
        migrations.AddField(
            model_name="toolcall",
            name="subject",
            field=models.UUIDField(help_text="A digest of its agent, its tool and what it acts on.", null=True),
        ),
        migrations.AlterField(
            model_name="item",
            name="search_text",
            field=approvals.models.fields.StorableTextField(
                blank=True, help_text="Its message and facts, masked and case-folded."
            ),
        ),
        migrations.AlterField(
            model_name="thread",
            name="title",
            field=approvals.models.fields.StorableTextField(help_text="The start of its first message, masked."),
        ),
        migrations.AlterField(
            model_name="toolcall",
            name="search_text",
            field=approvals.models.fields.StorableTextField(
                blank=True, help_text="Its name and arguments, masked and case-folded."
            ),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(fields=["subject", "id"], name="approvals_t_subject_24f1ad_idx"),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(
                condition=models.Q(("proposed_subject__isnull", False)),
                fields=["proposed_subject", "id"],
                name="calls_by_proposed_subject",
            ),
        ),
        migrations.AddField(
            model_name="secret",
            name="thread",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="secrets", to="approvals.thread"
            ),
        ),
        migrations.RunPython(mark_threads_as_outdated, migrations.RunPython.noop),
    ]
