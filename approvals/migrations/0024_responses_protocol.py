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
                choices=[("ag-ui", "ag-ui"), ("responses", "responses")],
                default="ag-ui",
                max_length=16,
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
                choices=[("ag-ui", "ag-ui"), ("responses", "responses")],
                default="ag-ui",
                max_length=16,
            ),
        ),
        migrations.AddField(
            model_name="threadinput",
            name="session_id",
            field=approvals.models.fields.StorableTextField(
                blank=True, help_text="The sandbox that a Responses host has given the thread."
            ),
        ),
    ]
