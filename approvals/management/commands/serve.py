from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from approvals.server import serve


class Command(BaseCommand):
    help = "Migrate, then serve HTTP and websockets and run the runner."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)

    def handle(self, *, host: str, port: int, **_: Any) -> None:
        serve(host, port, on_ready=lambda address: self.stderr.write(f"Serving on {address}", lambda text: text))
