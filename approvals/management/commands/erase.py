import re
import shlex
import sys
import unicodedata
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.core.management.base import CommandError, CommandParser

from approvals.access import THE_COMMAND_LINE
from approvals.maintenance import erasing, space
from approvals.management.base import ServiceCommand, user_named
from approvals.management.erasing import threads, with_progress
from approvals.models import Thread
from approvals.models.pieces import in_groups

_ID = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)


class Command(ServiceCommand):
    help = "Erase the content of idle threads, for good. Who did what, when and with what outcome stays."

    def add_arguments(self, parser: CommandParser) -> None:
        which = parser.add_mutually_exclusive_group(required=True)
        which.add_argument("--thread", action="append", metavar="ID", help="or its page's address; may be repeated")
        which.add_argument("--on-behalf-of", metavar="NAME", help="every thread of this end user, and their name")
        parser.add_argument("--requester", metavar="USER", help="the application whose end user that is")
        parser.add_argument("--dry-run", action="store_true", help="list them, and erase nothing")

    def act(
        self, *, thread: list[str] | None, on_behalf_of: str | None, requester: str | None, dry_run: bool, **_: Any
    ) -> str:
        if thread and requester:
            raise CommandError("--requester goes only with --on-behalf-of. Nothing was erased.")
        if thread:
            person = None
        else:
            person = _person(on_behalf_of or "", requester)
        if person:
            wanted = person.thread_ids()
        else:
            wanted = list(dict.fromkeys(map(_thread_id, thread or ())))
        if person:
            whose = f" of {person}"
        else:
            whose = ""

        if dry_run:
            done = erasing.idle(wanted)
            said = "\n".join([*_listed(done), f"Would erase {threads(len(done))}{whose}."])
        else:
            erased = erasing.erase(actor=THE_COMMAND_LINE, thread_ids=wanted, with_name=person is not None)
            done = with_progress(erased, len(wanted), sys.stderr)
            space.give_back()
            said = f"Erased {threads(len(done))}{whose}."
        if busy := sorted(set(wanted) - set(done)):
            listed = ", ".join(map(str, busy))
            raise CommandError(f"{said} These are not idle, so finish them or give them up first: {listed}")
        return said


def _thread_id(given: str) -> UUID:
    if len(found := _ID.findall(given)) != 1 or not Thread.objects.filter(pk=found[0]).exists():
        raise CommandError(f"{given!r} is not the id of a thread. Nothing was erased.")
    return UUID(found[0])


def _person(given: str, requester: str | None) -> erasing.Person:
    name = " ".join(unicodedata.normalize("NFC", given).split())
    people = erasing.people_named(name, None if requester is None else user_named(requester).username)
    if not people:
        raise CommandError(f"No thread is on behalf of {given!r}. Nothing was erased.")
    # Otherwise the command that erased `Ann` would erase `ann` when it is run again.
    is_only_alike = requester is not None and people[0].name != name
    if len(people) > 1 or is_only_alike:
        choices = [shlex.join(["--on-behalf-of", each.name, "--requester", each.requester]) for each in people]
        lines = [
            f"  {choice}  ({threads(len(each.thread_ids()))})" for choice, each in zip(choices, people, strict=True)
        ]
        if len(people) > 1:
            problem = f"{given!r} fits {len(people)} people"
        else:
            problem = f"Nobody is named exactly {given!r}"
        raise CommandError("\n".join([f"{problem}. Nothing was erased. Choose one:", *lines]))
    return people[0]


def _listed(thread_ids: list[UUID]) -> Iterator[str]:
    """Write a line for each thread, with its id and whose it is."""
    for some in in_groups(thread_ids):
        for thread in Thread.objects.filter(pk__in=some).select_related("requester").order_by("pk"):
            yield f"{thread.pk}  {thread.requester_name}"
