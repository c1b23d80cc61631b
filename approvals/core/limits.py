"""Bounds on what an agent or a client may send."""

from dataclasses import dataclass

MEGABYTE = 1024 * 1024


class LimitExceeded(ValueError):
    """The message names the limit, in words fit for a reviewer."""


@dataclass(frozen=True)
class Limits:
    request_bytes: int = 10 * MEGABYTE
    event_bytes: int = 10 * MEGABYTE
    run_bytes: int = 100 * MEGABYTE
    json_depth: int = 100
    batch_items: int = 500
    silence_seconds: float = 300
    messages: int = 10_000  # in a gateway client's request, and in the thread that it adds to

    @property
    def conversation_bytes(self) -> int:
        return 10 * self.request_bytes
