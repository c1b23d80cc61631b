from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from approvals.access import THE_COMMAND_LINE
from approvals.accounts.sign_on import single_sign_on
from approvals.management.base import ServiceCommand, user_named


class Command(ServiceCommand):
    help = "Make an existing user the account of someone at the single sign-on provider. Their password ends."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("subject", help="the `sub` of the person's ID token, or their Object ID in Entra")

    def act(self, *, name: str, subject: str, **_: Any) -> str:
        user = single_sign_on.link(actor=THE_COMMAND_LINE, user=user_named(name), subject=subject.strip())
        limit = f"Their tokens stop after {settings.SIGN_ON_HOURS:g} hours, until they have done so."
        return f"{user.username} now signs in at {user.issuer}. {limit}"
