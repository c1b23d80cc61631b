from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from approvals.models import Agent, Thread, ThreadStatus
from approvals.server import backups

_ABOUT_REQUESTS = (
    "Requests that had not ended are closed. Those made after the backup are gone, with their keys, so a job that "
    "starts again could run a call twice. Check what each job has done before you start it."
)


class Command(BaseCommand):
    help = "Load a backup, and stall every unsettled batch, since it may have been sent after the backup."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        source = parser.add_mutually_exclusive_group(required=True)
        source.add_argument("file", type=Path, nargs="?")
        source.add_argument("--already-loaded", action="store_true", help="only stall: other tools loaded the data")
        parser.add_argument("--replace", action="store_true", help="delete what the database holds now")

    def handle(self, *, file: Path | None, replace: bool, **_: Any) -> str:
        try:
            backups.restore(file and file.expanduser(), replace=replace)
        except OSError as error:
            raise CommandError(f"Could not restore {file}: {error.strerror}.") from None
        stalled = Thread.objects.filter(status=ThreadStatus.BLOCKED).count()
        if Agent.objects.filter(url="").exists():
            self.stderr.write(_ABOUT_REQUESTS)
        return f"Restored. Batches stalled as delivery_unknown: {stalled}."
