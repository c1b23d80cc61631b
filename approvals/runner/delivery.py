"""Taking one claimed run from its request to its committed outcome."""

import asyncio
import contextlib
import logging
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from django.conf import settings
from django.db import InterfaceError, OperationalError

from approvals.background import in_database
from approvals.core.outcome import Ending, Transport
from approvals.core.values import dumps
from approvals.services import claims, recording
from approvals.services.claims import Claim, ClaimLost
from approvals.services.recording import Recording, Undeliverable

from .transport import Post, Unreachable

logger = logging.getLogger(__name__)

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_FLUSH_SECONDS = 0.05
_GATHER_SECONDS = 0.005  # a quick agent's whole reply then takes one transaction
_LINGER_SECONDS = 10  # how long after a final event an error, or another run, may still follow
_BACKLOG_FRAMES = 2000
_BACKLOG_CHARACTERS = 4_000_000


async def deliver(claim: Claim) -> None:
    with contextlib.suppress(ClaimLost):
        try:
            await _Delivery(await _persistently(Recording, claim)).carry_out()
        except ClaimLost:
            raise
        except Exception as error:
            logger.exception("Run %s could not be recorded", claim.run_id)
            await abort(claim, f"the console could not record the run ({type(error).__name__})")


async def abort(claim: Claim, cause: str) -> None:
    """If this fails too, the lease lapses and it is tried again."""
    try:
        await _persistently(recording.abort, claim, cause)
    except ClaimLost:
        pass
    except Exception:
        logger.exception("Run %s could not be ended", claim.run_id)


async def _persistently(work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Ride out a dropped database connection, for as long as the lease could last."""
    give_up_at = asyncio.get_running_loop().time() + settings.LEASE_SECONDS
    while True:
        try:
            return await in_database(work, *arguments)
        except (OperationalError, InterfaceError):
            if asyncio.get_running_loop().time() > give_up_at:
                raise
            await asyncio.sleep(0.2)


class _Delivery:
    """One task reads the stream while this one stores it, so a slow commit never stalls the socket."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._frames: list[str] = []
        self._characters = 0
        self._arrived, self._room = asyncio.Event(), asyncio.Event()

    async def carry_out(self) -> None:
        recording = self._recording
        try:
            ending = await self._stream(await _persistently(recording.clearance))
        except Undeliverable as error:
            ending = Ending(Transport.UNDELIVERED, str(error))
        except Unreachable as error:
            if await _persistently(claims.try_again_later, recording.claim, recording.run, str(error)):
                return
            ending = Ending(Transport.UNDELIVERED, str(error))
        await self._feed()
        await _persistently(recording.finish, ending)

    async def _stream(self, headers: dict[str, str]) -> Ending:
        recording, loop = self._recording, asyncio.get_running_loop()
        post = Post(recording.run.thread.agent.url, headers, dumps(recording.request).encode(), settings.LIMITS)
        reader = asyncio.create_task(post.stream(self._mark_sent, self._take))
        reader.add_done_callback(lambda _: self._arrived.set())
        next_flush, linger_until = 0.0, None
        try:
            while not recording.over_limit:
                try:
                    async with asyncio.timeout_at(linger_until):
                        await self._arrived.wait()
                except TimeoutError:
                    break
                if self._room.is_set():
                    await asyncio.wait([reader], timeout=max(next_flush - loop.time(), _GATHER_SECONDS))
                if reader.done():
                    return reader.result()
                next_flush = loop.time() + _FLUSH_SECONDS
                await self._feed()
                await _persistently(recording.flush)
                linger_until = (linger_until or loop.time() + _LINGER_SECONDS) if recording.fold.ended else None
            return Ending()
        finally:
            reader.cancel()

    async def _mark_sent(self) -> None:
        await _persistently(claims.mark_sent, self._recording.claim, self._recording.run)
        self._room.set()

    async def _take(self, frames: list[str]) -> None:
        if frames:
            self._frames += frames
            self._characters += sum(map(len, frames))
            self._arrived.set()
        if len(self._frames) > _BACKLOG_FRAMES or self._characters > _BACKLOG_CHARACTERS:
            self._room.clear()
            await self._room.wait()

    async def _feed(self) -> None:
        frames, self._frames, self._characters = self._frames, [], 0
        self._arrived.clear()
        self._room.set()
        if frames:
            await in_database(self._recording.feed, frames)
