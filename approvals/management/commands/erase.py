import re
import sys
from typing import Any
from uuid import UUID

from django.core.management.base import CommandError, CommandParser

from approvals.core import end_users
from approvals.management.base import ServiceCommand
from approvals.management.erasing import threads, with_progress
from approvals.models import Thread
from approvals.services.access import THE_COMMAND_LINE
from approvals.services.maintenance import erasing, space

_ID = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)


class Command(ServiceCommand):
    help = "Erase the content of idle threads, for good. Who did what, when and with what outcome stays."

    def add_arguments(self, parser: CommandParser) -> None:
        which = parser.add_mutually_exclusive_group(required=True)
        which.add_argument("--thread", action="append", metavar="ID", help="or its page's address; may be repeated")
        which.add_argument("--on-behalf-of", metavar="NAME", help="every thread of this end user")
        parser.add_argument("--dry-run", action="store_true", help="list them, and erase nothing")

    def act(self, *, thread: list[str] | None, on_behalf_of: str | None, dry_run: bool, **_: Any) -> str:
        wanted = list(dict.fromkeys(map(_thread_id, thread))) if thread else _threads_for(on_behalf_of or "")
        if dry_run:
            done = erasing.idle(wanted)
        else:
            done = with_progress(erasing.erase(actor=THE_COMMAND_LINE, thread_ids=wanted), len(wanted), sys.stderr)
            space.give_back()
        said = "\n".join(
            [*map(str, done if dry_run else ()), f"{'Would erase' if dry_run else 'Erased'} {threads(len(done))}."]
        )
        if busy := sorted(set(wanted) - set(done)):
            listed = ", ".join(map(str, busy))
            raise CommandError(f"{said} These are not idle, so finish them or give them up first: {listed}")
        return said


def _thread_id(given: str) -> UUID:
    if len(found := _ID.findall(given)) != 1 or not Thread.objects.filter(pk=found[0]).exists():
        raise CommandError(f"{given!r} is not the id of a thread. Nothing was erased.")
    return UUID(found[0])


def _threads_for(given: str) -> list[UUID]:
    if not (found := erasing.threads_for(name := " ".join(given.split()))) or not end_users.comparable(name):
        raise CommandError(f"No thread is on behalf of {given!r}. Nothing was erased.")
    return found
