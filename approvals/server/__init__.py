"""One process that serves HTTP and websockets and runs the runner."""

from collections.abc import Callable

from .database import prepare_database

__all__ = ["prepare_database", "serve"]


def serve(host: str, port: int, on_ready: Callable[[str], None]) -> None:
    """Migrate, then serve until a signal. `on_ready` gets the address, on the event loop, once the port is open."""
    from . import process  # This installs Daphne's reactor, which other commands must be spared.

    process.serve(host.strip("[]"), port, on_ready)
