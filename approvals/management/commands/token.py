from datetime import timedelta
from typing import Any

from django.core.management.base import CommandParser
from django.db import transaction
from django.utils import timezone

from approvals.access import THE_COMMAND_LINE
from approvals.accounts import tokens, users
from approvals.agents import cautions
from approvals.management.base import ServiceCommand
from approvals.models import Role, User


class Command(ServiceCommand):
    help = "Print a new token for a user, who is created if need be and is given the role."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--role", required=True, choices=Role.values)
        parser.add_argument("--group", action="append", default=[], help="a group to join; may be repeated")
        parser.add_argument("--label", default="command line", help="a name for the token")
        parser.add_argument("--expires-in-days", type=int, choices=range(1, 3651), metavar="DAYS")

    @transaction.atomic
    def act(self, *, name: str, role: str, group: list[str], label: str, expires_in_days: int | None, **_: Any) -> str:
        before = User.objects.filter(username=User.normalize_username(name)).first()
        user = users.ensure_user(actor=THE_COMMAND_LINE, name=name, role=role, groups=group)
        if expires_in_days:
            expires_at = timezone.now() + timedelta(days=expires_in_days)
        else:
            expires_at = None
        secret = tokens.issue_token(actor=THE_COMMAND_LINE, user=user, name=label, expires_at=expires_at)[1]
        if before and before.role != role:
            self.stderr.write(f"The role of {user.username} has changed from {before.role} to {role}.")
        for caution in cautions.about_members([user] if group else []):
            self.stderr.write(caution)
        return secret
