"""Buffering the bytes that an agent has sent, and folding them into the conversation a short step at a time."""

import asyncio
import time
from collections import deque

from django.conf import settings

from approvals.core.limits import MEGABYTE, LimitExceeded, count_values

from ..protocol.stream.sse import Decoder
from ..runs.recording import Recording
from .cpu_budget import Abandoned

_BACKLOG_BYTES = MEGABYTE
_STEP_SECONDS = 0.05
_LARGE_FRAME = 64 * 1024
_RECORDS_PER_STEP = 20_000  # They are stored in one transaction, which on SQLite holds up every other.


class StreamBuffer:
    """The event loop adds chunks while a worker folds them."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._decoder = Decoder(settings.LIMITS)
        self._chunks: deque[bytes | None] = deque()  # None is the end of the stream
        self._frames: deque[str] = deque()
        self._added = self._decoded = self._values = 0
        self._limit = ""  # The decoder met this limit after the frames that are waiting.
        self._room = asyncio.Event()
        self.arrived = asyncio.Event()
        self.any_frame = False

    @property
    def waiting(self) -> bool:
        return bool(self._chunks or self._frames or self._limit) and not self._recording.over_limit

    @property
    def behind(self) -> bool:
        """Say whether the agent is ahead by more than one step."""
        return bool(self._frames) or self._added - self._decoded > _BACKLOG_BYTES

    async def add(self, chunk: bytes | None) -> None:
        """Add a chunk. This waits while the backlog is full, which slows the agent down."""
        self._chunks.append(chunk)
        self._added += len(chunk or b"")
        self.arrived.set()
        while self._added - self._decoded > _BACKLOG_BYTES:
            self._room.clear()
            await self._room.wait()

    def make_room(self) -> None:
        self._room.set()

    def step(self) -> None:
        """Fold for a moment. A large frame starts a step, so that what came before is stored whatever it does."""
        recording = self._recording
        until = time.monotonic() + _STEP_SECONDS
        records = self._records()
        while self.waiting:
            if self._frames:
                if len(self._frames[0]) > _LARGE_FRAME and recording.unstored:
                    break
                self._feed(self._frames.popleft())
            elif self._limit:
                recording.stop(self._limit)
            else:
                self._decode(self._chunks.popleft())
            if time.monotonic() > until:
                break
        if self._records() - records > _RECORDS_PER_STEP:
            raise Abandoned(f"one event adds more than {_RECORDS_PER_STEP:,} messages and calls")

    def _records(self) -> int:
        conversation = self._recording.fold.conversation
        return len(conversation.messages) + len(conversation.calls)

    def _decode(self, chunk: bytes | None) -> None:
        self._decoded += len(chunk or b"")
        try:
            self._frames.extend(self._decoder.finish() if chunk is None else self._decoder.feed(chunk))
        except LimitExceeded as error:
            self._limit = str(error)

    def _feed(self, frame: str) -> None:
        self._values += count_values(frame)  # Counting before parsing bounds the memory.
        self.any_frame = True
        if self._values > settings.MAX_RUN_VALUES:
            self._recording.stop(f"the run holds more than {settings.MAX_RUN_VALUES:,} JSON values")
        self._recording.feed(frame)
