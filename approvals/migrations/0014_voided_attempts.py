from django.db import migrations, models

import approvals.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0013_former_slugs"),
    ]

    operations = [
        migrations.AddField(
            model_name="permit",
            name="voided",
            field=models.BooleanField(
                default=False, help_text="The guard stopped waiting, and did not start the tool."
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="voided_attempts",
            field=approvals.models.fields.ExactJSONField(
                help_text="The guard stopped waiting for these, so none gets a permit.", null=True
            ),
        ),
    ]
