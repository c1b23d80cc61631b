from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from approvals.server import backups


class Command(BaseCommand):
    help = "Copy the database to a new file, also while the console is serving. The secret key is not in it."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *, file: Path, **_: Any) -> str:
        try:
            backups.back_up(file.expanduser())
        except OSError as error:
            raise CommandError(f"Could not write {file}: {error.strerror}.") from None
        return f"Wrote {file}. Keep the secret key too: agents' headers cannot be read without it."
