import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import approvals.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0005_guard"),
    ]

    operations = [
        migrations.CreateModel(
            name="DailyFigure",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("day", models.DateField(help_text="Of the decision, in UTC.")),
                ("tool", approvals.models.fields.StorableTextField(blank=True)),
                ("decider", models.CharField(max_length=16)),
                ("verdict", models.CharField(max_length=16)),
                ("wait_step", models.PositiveSmallIntegerField()),
                ("status", models.CharField(max_length=16)),
                ("count", models.IntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="RuleLock",
            fields=[
                (
                    "agent",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="approvals.agent",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="agent",
            name="rules",
            field=approvals.models.fields.ExactJSONField(
                blank=True, default=list, help_text="In order. The first that matches an item settles it."
            ),
        ),
        migrations.AddField(
            model_name="auditentry",
            name="rule",
            field=models.CharField(blank=True, help_text="The rule of the item that it concerns.", max_length=60),
        ),
        migrations.AddField(
            model_name="batch",
            name="by_rules",
            field=models.BooleanField(default=False, help_text="Whether the console submitted it on its rules' votes."),
        ),
        migrations.AddField(
            model_name="item",
            name="has_groups",
            field=models.BooleanField(default=False, help_text="Whether only some groups may approve it."),
        ),
        migrations.AddField(
            model_name="item",
            name="required_approvals",
            field=models.PositiveSmallIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="item",
            name="rule",
            field=models.CharField(blank=True, max_length=60),
        ),
        migrations.AddField(
            model_name="item",
            name="rules_digest",
            field=models.CharField(blank=True, help_text="Of the rules that it last met.", max_length=71),
        ),
        migrations.AddField(
            model_name="item",
            name="ruling",
            field=approvals.models.fields.ExactJSONField(null=True),
        ),
        migrations.AddField(
            model_name="toolcall",
            name="counted_as",
            field=models.CharField(blank=True, help_text="Its status, as Insights last counted it.", max_length=16),
        ),
        migrations.AddField(
            model_name="vote",
            name="in_person",
            field=models.BooleanField(default=False, help_text="Known to have been given without a token."),
        ),
        migrations.AddField(
            model_name="vote",
            name="rule",
            field=models.CharField(blank=True, max_length=60),
        ),
        migrations.AddField(
            model_name="vote",
            name="rule_digest",
            field=models.CharField(blank=True, max_length=71),
        ),
        migrations.AlterField(
            model_name="auditentry",
            name="actor_kind",
            field=models.CharField(
                choices=[("person", "Person"), ("token", "Token"), ("console", "Console"), ("rule", "Rule")],
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="vote",
            name="user",
            field=models.ForeignKey(
                help_text="None for a rule's.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="votes",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(fields=["rule", "id"], name="approvals_a_rule_974718_idx"),
        ),
        migrations.AddIndex(
            model_name="vote",
            index=models.Index(condition=models.Q(("user", None)), fields=["rule", "at"], name="votes_by_rules"),
        ),
        migrations.AddField(
            model_name="dailyfigure",
            name="agent",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="approvals.agent"
            ),
        ),
        migrations.AddConstraint(
            model_name="dailyfigure",
            constraint=models.UniqueConstraint(
                fields=("agent", "day", "tool", "decider", "verdict", "wait_step", "status"), name="one_row_per_figure"
            ),
        ),
    ]
