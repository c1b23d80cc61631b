from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser
from django.urls import reverse

from approvals.access import THE_COMMAND_LINE
from approvals.accounts import sign_in_links
from approvals.management.base import ServiceCommand, user_named


class Command(ServiceCommand):
    help = f"Print a link that signs an admin in once, within {sign_in_links.MINUTES} minutes, with no password."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")

    def act(self, *, name: str, **_: Any) -> str:
        secret = sign_in_links.issue(actor=THE_COMMAND_LINE, user=user_named(name))
        if not settings.PUBLIC_URL:
            self.stderr.write("CONSOLE_URL is not set, so correct the link's host and port if the console has others.")
        return f"{settings.PUBLIC_URL or 'http://127.0.0.1:8000'}{reverse('web:sign-in-link', query={'key': secret})}"
