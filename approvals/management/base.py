from typing import Any

from django.core.management.base import BaseCommand, CommandError

from approvals.common.errors import ApplicationError
from approvals.models import User
from approvals.server import prepare_database


class ServiceCommand(BaseCommand):
    """A command that works on a new data folder too, and reports a service's error without a traceback."""

    requires_system_checks = ()

    def act(self, *args: Any, **options: Any) -> str:
        raise NotImplementedError

    def handle(self, **options: Any) -> str:
        prepare_database()
        try:
            return self.act(**options)
        except ApplicationError as error:
            lines = (f"{each.attr}: {each.detail}" if each.attr else each.detail for each in error.errors)
            raise CommandError("\n".join(lines)) from None


def user_named(name: str) -> User:
    if user := User.objects.filter(username=User.normalize_username(name.strip())).first():
        return user
    raise CommandError(f"There is no user {name!r}.")
