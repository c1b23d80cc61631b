from typing import Any

from django.contrib.auth.management.commands import createsuperuser

from approvals.server import prepare_database


class Command(createsuperuser.Command):
    """Django's own command, made to work on a new data folder."""

    help = "Create an admin who signs in with a password."
    requires_migrations_checks = False

    def handle(self, *arguments: Any, **options: Any) -> None:
        prepare_database()
        super().handle(*arguments, **options)
