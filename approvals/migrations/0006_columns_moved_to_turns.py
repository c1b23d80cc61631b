from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("approvals", "0005_turns_data")]

    operations = [
        migrations.RemoveField("run", "sender"),
        migrations.RemoveField("threadinput", "options"),
        migrations.RemoveField("threadinput", "sealed_headers"),
    ]
