"""One transaction for the progress of all of a process's runs, since most of a flush's cost is per transaction."""

import asyncio
import contextlib
import time
from typing import Any

from approvals.common.background import in_database, spawn

from ..runs import recording
from ..runs.recording import Recording
from .cpu_budget import CpuBudget

_USUAL_SECONDS = 0.1
_USUAL_SECONDS_EACH = 0.005
# A rest is this many times as long as the last group took, so that a crowd of streams leaves room for everything else.
_REST = 3
_LONGEST_REST_SECONDS = 0.25


class Writer:
    def __init__(self) -> None:
        self._waiting: dict[Recording, asyncio.Future[bool]] = {}
        self._task: asyncio.Task[None] | None = None

    async def flush(self, recording: Recording, unless: asyncio.Future[Any]) -> bool:
        """Store the run's progress with the next group, or not at all if `unless` is done first.

        False if the group failed or was costly. Each of its runs then stores alone, so only the one at fault fails.
        """
        stored = self._waiting[recording] = asyncio.get_running_loop().create_future()
        if self._task is None or self._task.done():
            self._task = spawn(self._write())
        await asyncio.wait([stored, unless], return_when=asyncio.FIRST_COMPLETED)
        return bool(self._waiting.pop(recording, None)) or await asyncio.shield(stored)

    async def _write(self) -> None:
        while self._waiting:
            group = self._waiting
            self._waiting = {}
            began = time.monotonic()
            budget = CpuBudget()
            went_well = False
            with contextlib.suppress(Exception):
                await in_database(budget.counted()(recording.flush), list(group))
                went_well = budget.used < _USUAL_SECONDS + _USUAL_SECONDS_EACH * len(group)
            for stored in group.values():
                stored.set_result(went_well)
            await asyncio.sleep(min(_REST * (time.monotonic() - began), _LONGEST_REST_SECONDS))


writer = Writer()
