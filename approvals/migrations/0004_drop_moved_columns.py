from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("approvals", "0003_fill_new_columns")]

    operations = [
        migrations.RemoveField("run", "sender"),
        migrations.RemoveField("threadinput", "options"),
        migrations.RemoveField("threadinput", "sealed_headers"),
    ]
