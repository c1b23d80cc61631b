import asyncio
from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError, CommandParser

from approvals.common.background import in_database, spawn
from approvals.demo import job, pages, seed
from approvals.server import serve


class Command(BaseCommand):
    help = "Serve the console and sample agents with work waiting. Its data has a temporary folder of its own."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument(
            "--chat-env", type=Path, metavar="FILE", help="write a chat's gateway address and token to it"
        )

    def handle(self, *, port: int, chat_env: Path | None, **_: Any) -> None:
        if not getattr(settings, "DEMO", False):
            raise CommandError("The demo needs settings of its own. Run it as `approval-console demo`.")
        serve("127.0.0.1", port, on_ready=partial(self._start, chat_env))

    def _start(self, chat_env: Path | None, address: str) -> None:
        spawn(self._seed(chat_env, address))

    async def _seed(self, chat_env: Path | None, address: str) -> None:
        await in_database(seed.seed, address)
        spawn(job.clean_up(address, await in_database(seed.register_the_job)))
        for _ in range(200):
            if not await in_database(seed.is_settling):
                break
            await asyncio.sleep(0.1)
        self.stdout.write(f"The demo is ready. Sign in here:\n\n    {address}{pages.sign_in_path(seed.ADMIN)}\n\n")
        self.stdout.write("Press Ctrl-C to stop it. Its data is deleted then.")
        self.stdout.flush()
        if chat_env:
            variables = await in_database(seed.connect_a_chat, address)
            await asyncio.to_thread(
                chat_env.write_text, "".join(f"{name}={value}\n" for name, value in variables.items())
            )
