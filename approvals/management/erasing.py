"""What `erase` and `prune --erase-days` share."""

import time
from collections.abc import Iterator
from typing import TextIO
from uuid import UUID

from django.template.defaultfilters import pluralize

_PROGRESS_SECONDS = 2


def with_progress(erased: Iterator[UUID], total: int, output: TextIO) -> list[UUID]:
    done = []
    said_at = time.monotonic()
    for thread_id in erased:
        done.append(thread_id)
        if time.monotonic() - said_at >= _PROGRESS_SECONDS:
            print(f"Erased {len(done):,} of {total:,}…", file=output, flush=True)
            said_at = time.monotonic()
    return done


def threads(count: int) -> str:
    return f"{count:,} thread{pluralize(count)}"
