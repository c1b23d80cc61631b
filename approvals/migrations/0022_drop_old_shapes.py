from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("approvals", "0021_one_stored_shape")]

    operations = [
        migrations.RemoveField("batch", "by_requester"),
        migrations.RemoveField("batch", "by_rules"),
        migrations.RemoveField("batch", "withdrawn"),
        migrations.AlterField(
            "thread",
            "on_behalf_of",
            models.CharField(blank=True, help_text="The requester's end user.", max_length=254),
        ),
    ]
