"""Taking one claimed run from its request to its committed outcome."""

import asyncio
import contextlib
import logging
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.utils import timezone

from approvals.background import in_database
from approvals.core.outcome import Ending, Transport
from approvals.core.values import dumps
from approvals.services import claims, recording
from approvals.services.claims import Claim, ClaimLost
from approvals.services.recording import Recording, Undeliverable

from . import measures
from .effort import Abandoned, Effort
from .intake import Intake
from .transport import Post, Unreachable
from .writer import writer

logger = logging.getLogger(__name__)

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

STOPPED = "the console stopped while the agent was working"
_FLUSH_SECONDS = 0.05
_GATHER_SECONDS = 0.005  # a quick agent's whole reply then takes one transaction
_LINGER_SECONDS = 10  # how long after a final event an error, or another run, may still follow
_REST_PER_FLUSH = 8  # times its cost, which only for a very large message or state is more than `_FLUSH_SECONDS`


async def deliver(claim: Claim, closing: asyncio.Future[None]) -> None:
    """When `closing` is done, the run ends with what has arrived, or goes back to the queue if it was not sent."""
    try:
        recording, clearance = await _persistently(_cleared, claim)
        await _Delivery(recording, closing).carry_out(clearance)
        return
    except ClaimLost:
        logger.warning("Run %s was taken over by another process", claim.run_id)
        return
    except Abandoned as error:
        cause = str(error)
    except Exception as error:
        logger.exception("Run %s could not be recorded", claim.run_id)
        cause = f"the console could not record the run ({type(error).__name__})"
    await abort(claim, cause)


def _cleared(claim: Claim) -> tuple[Recording, dict[str, str] | Undeliverable]:
    """The run, with the headers to send or the reason to send nothing."""
    recording = Recording(claim)
    try:
        return recording, recording.clearance()
    except Undeliverable as refusal:
        return recording, refusal


async def abort(claim: Claim, cause: str) -> None:
    """If this fails too, the lease lapses and it is tried again."""
    try:
        with contextlib.suppress(ClaimLost):
            measures.ended(await _persistently(recording.abort, claim, cause))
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

    def __init__(self, recording: Recording, closing: asyncio.Future[None]) -> None:
        self._recording, self._closing = recording, closing
        self._intake, self._effort = Intake(recording), Effort()
        self._now = asyncio.get_running_loop().time
        self._next_flush, self._in_group = 0.0, True

    async def carry_out(self, clearance: dict[str, str] | Undeliverable) -> None:
        recording = self._recording
        try:
            if isinstance(clearance, Undeliverable):
                ending = Ending(Transport.UNDELIVERED, str(clearance))
            else:
                ending = await self._post(clearance)
        except Undeliverable as refusal:
            ending = Ending(Transport.UNDELIVERED, str(refusal))
        except Unreachable as error:
            if await _persistently(claims.try_again_later, recording.claim, recording.run, str(error)):
                return
            ending = Ending(Transport.UNDELIVERED, str(error))
        await self._effort.compute(lambda: recording.conclude(ending))
        await _persistently(recording.finish, ending)
        measures.ended(recording.run)

    async def _post(self, headers: dict[str, str]) -> Ending:
        recording, intake = self._recording, self._intake
        post = Post(recording.run.thread.agent.url, headers, dumps(recording.request).encode(), settings.LIMITS)
        reader = asyncio.create_task(post.stream(self._mark_sent, intake.add))

        def wake(_: object) -> None:
            intake.arrived.set()

        reader.add_done_callback(wake)
        self._closing.add_done_callback(wake)
        try:
            ending = await self._follow(reader)
        finally:
            self._closing.remove_done_callback(wake)
            reader.cancel()
        if self._closing.done() and not post.sent:
            raise Unreachable("the console stopped before it had connected to the agent")
        while intake.waiting:
            await self._step()
        return post.not_a_stream if post.not_a_stream and not intake.any_frame else ending

    async def _follow(self, reader: asyncio.Task[Ending]) -> Ending:
        """Store the stream as it comes, until it ends or there is a reason to stop reading."""
        recording, intake = self._recording, self._intake
        deadline, linger_until = self._now() + settings.MAX_RUN_SECONDS, None
        while not (reader.done() or recording.over_limit):
            if self._closing.done():
                return Ending() if recording.fold.ended else Ending(Transport.STOPPED, STOPPED)
            if linger_until and self._now() >= linger_until:
                return Ending()
            if self._now() >= deadline:
                return Ending(Transport.STOPPED, f"the run took more than {settings.MAX_RUN_SECONDS:g} seconds")
            if not intake.waiting:
                intake.arrived.clear()
                with self._effort.waiting(), contextlib.suppress(TimeoutError):
                    async with asyncio.timeout_at(min(linger_until or deadline, deadline)):
                        await intake.arrived.wait()
                continue
            if not intake.behind:
                with self._effort.waiting():
                    await asyncio.wait([reader], timeout=max(self._next_flush - self._now(), _GATHER_SECONDS))
            if not reader.done():
                await self._step(reader)
            linger_until = (linger_until or self._now() + _LINGER_SECONDS) if recording.fold.ended else None
        return reader.result() if reader.done() else Ending()

    async def _step(self, reader: asyncio.Task[Ending] | None = None) -> None:
        """Fold some of the backlog and store it, unless there is no reader any more and the outcome is about to."""
        recording, intake, effort = self._recording, self._intake, self._effort
        started = self._now()
        await effort.compute(intake.step)
        intake.make_room()
        before = effort.used
        # Text that is about to grow again can wait, or a long message would be rewritten without end.
        recording.text_is_due = not intake.behind
        if recording.unstored and (reader or intake.waiting):
            alone = True
            if reader and self._in_group and not intake.behind:
                self._in_group = await writer.flush(recording, unless=reader)
                alone = not self._in_group
            if alone:
                await _persistently(effort.counted()(recording.flush))
            self._next_flush = started + max(_FLUSH_SECONDS, _REST_PER_FLUSH * (effort.used - before))
        if effort.exhausted:
            recording.stop(f"the run took more than {settings.MAX_RUN_CPU_SECONDS:g} seconds of processor time")

    async def _mark_sent(self) -> None:
        run = self._recording.run
        await _persistently(self._recording.mark_sent)
        if self._closing.done():  # it is being recorded as not sent, so it must not be
            raise asyncio.CancelledError
        measures.sent(run, timezone.now())
