"""The only code that talks to receivers."""

from .loop import start

__all__ = ["start"]
