from typing import Any

from django.core.management.base import CommandError, CommandParser

from approvals.access import THE_COMMAND_LINE
from approvals.accounts import slack_accounts
from approvals.management.base import ServiceCommand, user_named


class Command(ServiceCommand):
    help = "Let a Slack account decide as an existing user."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("team_id", help="the workspace's id, such as T0123ABC")
        parser.add_argument("user_id", help="the person's member id, such as U0123ABC")
        parser.add_argument("--unlink", action="store_true", help="end the link instead")

    def act(self, *, name: str, team_id: str, user_id: str, unlink: bool, **_: Any) -> str:
        user = user_named(name)
        account = {"team_id": team_id.strip(), "member_id": user_id.strip()}
        if not unlink:
            slack_accounts.link(actor=THE_COMMAND_LINE, user=user, **account)
            return f"That Slack account now decides as {user.username}."
        if not slack_accounts.unlink(actor=THE_COMMAND_LINE, user=user, **account):
            raise CommandError(f"That Slack account is not linked to {user.username}.")
        return f"That Slack account no longer decides as {user.username}."
