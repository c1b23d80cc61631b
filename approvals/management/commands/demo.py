import asyncio
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError, CommandParser

from approvals.background import in_database, spawn
from approvals.demo import pages, seed
from approvals.server import serve


class Command(BaseCommand):
    help = "Serve the console and sample agents with work waiting, on data that is deleted afterwards."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=int, default=8000)

    def handle(self, *, port: int, **_: Any) -> None:
        if not getattr(settings, "DEMO", False):
            raise CommandError("The demo needs settings of its own. Run it as `approval-console demo`.")
        serve("127.0.0.1", port, on_ready=self._start)

    def _start(self, address: str) -> None:
        spawn(self._seed(address))

    async def _seed(self, address: str) -> None:
        await in_database(seed.seed, address)
        for _ in range(200):
            if not await in_database(seed.is_settling):
                break
            await asyncio.sleep(0.1)
        self.stdout.write(f"The demo is ready. Sign in here:\n\n    {address}{pages.sign_in_path(seed.ADMIN)}\n\n")
        self.stdout.write("Press Ctrl-C to stop it. Its data is deleted then.")
        self.stdout.flush()
