"""How many requests and open streams one token may have. Each process counts its own."""

import contextlib
import math
import threading
import time
from collections import Counter
from collections.abc import Iterator

from django.conf import settings

from approvals.common.errors import TooManyRequests

_MINUTE = 60
_STREAM_RETRY_SECONDS = 10

_requests: dict[str, tuple[float, int]] = {}  # These are by token: when its minute ends, and how many it has made.
_open_streams: Counter[str] = Counter()
_lock = threading.Lock()


def count_request(token: str) -> None:
    """`token` is its public id. Its minute begins with its first request."""
    now = time.monotonic()
    limit = settings.TOKEN_REQUESTS_PER_MINUTE
    with _lock:
        ends_at, count = _requests.get(token, (now, 0))
        if now >= ends_at:
            ends_at = now + _MINUTE
            count = 0
        count += 1
        _requests[token] = (ends_at, count)
    if count > limit:
        detail = f"This token has made more than {limit:,} requests in a minute. Nothing was done."
        raise TooManyRequests("too_many_requests", detail, math.ceil(ends_at - now))


@contextlib.contextmanager
def open_stream(token: str) -> Iterator[None]:
    with _lock:
        if _open_streams[token] >= (limit := settings.TOKEN_STREAMS):
            detail = f"This token already has {limit:,} streams and sockets open. Nothing was done."
            raise TooManyRequests("too_many_streams", detail, _STREAM_RETRY_SECONDS)
        _open_streams[token] += 1
    try:
        yield
    finally:
        with _lock:
            _open_streams[token] -= 1
