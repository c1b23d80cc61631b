from typing import Any

from django.core.management.base import CommandParser

from approvals.access import THE_COMMAND_LINE
from approvals.accounts import users
from approvals.management.base import ServiceCommand


class Command(ServiceCommand):
    """In place of django-axes's own, which would leave no entry in the audit trail."""

    help = "Forget the failed sign-ins under these names."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username", nargs="+")

    def act(self, *, username: list[str], **_: Any) -> str:
        count = sum(users.unlock(actor=THE_COMMAND_LINE, name=name) for name in username)
        if count:
            return f"{count} attempts removed."
        return "No attempts found."
