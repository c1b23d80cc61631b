from typing import Any

from django.core.management.commands import flush

from approvals.models import append_only


class Command(flush.Command):
    """Django's own command, which the audit trail's triggers would otherwise stop."""

    def handle(self, *arguments: Any, **options: Any) -> None:
        with append_only.lifted():
            super().handle(*arguments, **options)
