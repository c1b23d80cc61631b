"""Bounds on what an agent or a client may send."""

from dataclasses import dataclass

MEGABYTE = 1024 * 1024
LONGEST_LIST = 500  # A list in a request or a setting may have this many entries, unless it has its own limit.
_REQUESTS_PER_THREAD = 5
_VALUES_PER_THREAD = 2_000_000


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
    messages: int = 10_000  # A gateway client may bring a thread to this many.

    def is_too_long(self, request: str) -> bool:
        """Say whether a request to an agent, which holds the whole conversation, is more than a thread may grow to."""
        return len(request) > _REQUESTS_PER_THREAD * self.request_bytes or count_values(request) > _VALUES_PER_THREAD


def count_values(text: str) -> int:
    """Count at least as many values as parsing this JSON would make. Two bytes of it can take a hundred in memory."""
    return text.count(",") + text.count("[") + text.count("{")


def run_too_large(limits: Limits) -> LimitExceeded:
    return LimitExceeded(f"the run is larger than {limits.run_bytes:,} bytes")
