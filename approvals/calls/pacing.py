"""Keeping the hundreds of writes that a full batch causes from starving each other, or anyone else, on SQLite.

SQLite has no queue for its one writer. Those who wait try again now and then, so under a steady stream of short
transactions one of them can be unlucky for many seconds. PostgreSQL does queue them, and needs none of this.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction

_LONGEST_REST_SECONDS = 0.05


class _Pacer:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._rests_until = 0.0

    @contextmanager
    def turn(self) -> Iterator[None]:
        """One turn follows another after a rest of half its length, in which a vote or a run can get the database."""
        with self._lock:
            time.sleep(max(0, self._rests_until - time.monotonic()))
            began = time.monotonic()
            try:
                yield
            finally:
                ended = time.monotonic()
                self._rests_until = ended + min((ended - began) / 2, _LONGEST_REST_SECONDS)


_pacer = _Pacer()


@contextmanager
def paced_transaction() -> Iterator[None]:
    """Open a transaction for a guard's request. The caller must not be in a transaction already."""
    if connection.vendor == "sqlite":
        with _pacer.turn(), transaction.atomic():
            yield
    else:
        with transaction.atomic():
            yield
