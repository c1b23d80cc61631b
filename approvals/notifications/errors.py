from dataclasses import dataclass


@dataclass
class Undelivered(Exception):
    """An attempt has failed. Its `cause` holds no secret."""

    cause: str
    retry_after: int = 0
    is_gone: bool = False
    is_passing: bool = False  # The whole service is away or busy, so the receiver rests and nothing is given up.

    def __str__(self) -> str:
        return self.cause


class Skipped(Exception):
    """By its turn, a message to people has nothing to tell them."""
