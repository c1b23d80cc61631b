from getpass import getpass, getuser
from typing import Any

from django.contrib.auth.password_validation import validate_password
from django.core.management.base import CommandError, CommandParser

from approvals.access import THE_COMMAND_LINE
from approvals.accounts import users
from approvals.common.errors import as_application_error
from approvals.management.base import ServiceCommand, user_named


class Command(ServiceCommand):
    """In place of Django's own, which would leave no entry in the audit trail."""

    help = "Set a user's password, and unlock their name."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username", nargs="?", help="by default, the name of this system's user")

    def act(self, *, username: str | None, **_: Any) -> str:
        user = user_named(username or getuser())
        try:
            password = getpass("Password: ")
            again = getpass("Password (again): ")
        except (EOFError, KeyboardInterrupt):
            raise CommandError("No password was given. Nothing was changed.") from None
        if password != again:
            raise CommandError("The two passwords differ. Nothing was changed.")
        with as_application_error():
            validate_password(password, user)
        user.set_password(password)
        users.save_password(actor=THE_COMMAND_LINE, user=user)
        return f"The password of {user.username} is set."
