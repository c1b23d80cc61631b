"""One process that serves HTTP and websockets and runs the runner."""

from .database import prepare_database
from .process import serve

__all__ = ["prepare_database", "serve"]
