from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0009_search_past_items"),
    ]

    operations = [
        migrations.RenameField(
            model_name="item",
            old_name="has_groups",
            new_name="is_restricted",
        ),
        migrations.AddField(
            model_name="agent",
            name="on_client_stop",
            field=models.CharField(
                choices=[("note", "Tell the reviewers in a note"), ("withdraw", "Withdraw the request")],
                default="note",
                help_text="They say no by cancelling, or by writing again while a batch waits.",
                max_length=16,
                verbose_name="when the person in the chat says no",
            ),
        ),
        migrations.AddField(
            model_name="batch",
            name="by_requester",
            field=models.BooleanField(default=False, help_text="Whether whoever asked submitted it, as its requester."),
        ),
        migrations.AddField(
            model_name="batch",
            name="withdrawn",
            field=models.BooleanField(default=False),
        ),
        migrations.AlterField(
            model_name="item",
            name="is_restricted",
            field=models.BooleanField(default=False, help_text="Whether a rule lets only some people approve it."),
        ),
        migrations.AddField(
            model_name="note",
            name="from_client",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="thread",
            name="on_behalf_of",
            field=models.CharField(
                blank=True,
                help_text="The requester's end user. Empty for nobody, and null if the thread is older than this field.",
                max_length=254,
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="vote",
            name="as_requester",
            field=models.BooleanField(default=False, help_text="Given in the chat, under a `requester` rule."),
        ),
        migrations.AddField(
            model_name="vote",
            name="on_behalf_of",
            field=models.CharField(blank=True, max_length=254),
        ),
        migrations.AddField(
            model_name="thread",
            name="said_no",
            field=models.CharField(
                blank=True,
                choices=[
                    ("pending", "while the agent was running, so it is for the next batch"),
                    ("applied", "to a batch"),
                ],
                help_text="Whether the requester has said no in the current turn.",
                max_length=16,
            ),
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(fields=["on_behalf_of", "id"], name="approvals_t_on_beha_2f64a3_idx"),
        ),
    ]
