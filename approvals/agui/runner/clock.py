"""A clock that stands still while the process is paused, so that a pause is not held against an agent or a runner."""

import time

from approvals.common.background import every, spawn

_TICK_SECONDS = 0.1
_LONGEST_TICK_SECONDS = 0.3


class AwakeClock:
    def __init__(self) -> None:
        self._seconds = 0.0
        self._ticked_at = time.monotonic()

    def start(self) -> None:
        spawn(every(_TICK_SECONDS, self._tick))

    def now(self) -> float:
        return self._seconds + min(time.monotonic() - self._ticked_at, _LONGEST_TICK_SECONDS)

    async def _tick(self) -> None:
        self._seconds = self.now()
        self._ticked_at = time.monotonic()


clock = AwakeClock()
