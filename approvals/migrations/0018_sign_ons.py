"""Users from single sign-on have no refresh token yet, so their last sign-in is the provider's last answer."""

from typing import Any

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


def add_for_existing_users(apps: Any, schema_editor: object) -> None:
    sign_ons = apps.get_model("approvals", "SignOn").objects
    links = apps.get_model("approvals", "AuditEntry").objects.filter(action="user.linked").order_by("at")
    linked_at = {entry.data["user"]: entry.at for entry in links}
    for user in apps.get_model("approvals", "User").objects.exclude(subject=""):
        linked = linked_at.get(user.username)
        if linked and (user.last_login is None or user.last_login < linked):
            sign_ons.create(user=user, answered_at=linked, awaits_first_sign_in=True)
        else:
            sign_ons.create(
                user=user, answered_at=user.last_login, given_role=user.role, sent_groups=user.groups.exists()
            )


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0017_secrets_under_the_given_key"),
    ]

    operations = [
        migrations.CreateModel(
            name="SignOn",
            fields=[
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="sign_on",
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "object_id",
                    models.CharField(
                        blank=True, help_text="The id for them that Entra shows to admins.", max_length=36
                    ),
                ),
                ("awaits_first_sign_in", models.BooleanField(default=False)),
                (
                    "answered_at",
                    models.DateTimeField(help_text="When it last let them in. Empty once it has refused.", null=True),
                ),
                (
                    "given_role",
                    models.CharField(blank=True, help_text="The role that its last answer gave.", max_length=16),
                ),
                (
                    "sent_groups",
                    models.BooleanField(default=False, help_text="Whether its last answer had a list of groups."),
                ),
                ("sealed_refresh_token", models.TextField(blank=True)),
                (
                    "asking_since",
                    models.DateTimeField(help_text="When the renewal that is under way began.", null=True),
                ),
                (
                    "retry_at",
                    models.DateTimeField(help_text="When a renewal that got no answer may be repeated.", null=True),
                ),
                (
                    "problem",
                    models.TextField(blank=True, help_text="Why the last renewal or sign-in did not go through."),
                ),
            ],
        ),
        migrations.RunPython(add_for_existing_users, migrations.RunPython.noop),
    ]
