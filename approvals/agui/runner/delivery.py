"""Sending one claimed run to its agent, and having the reply recorded until its outcome is committed."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Mapping
from typing import TypeVar, TypeVarTuple

from django.conf import settings
from django.utils import timezone

from approvals.common import outages
from approvals.common.background import in_database
from approvals.core.values import dumps

from ..protocol.outcome.conclusion import Ending, Transport
from ..protocol.responses.credentials import credentials_in
from ..runs import grants, recording, sending
from ..runs.claims import Claim, ClaimLost
from ..runs.recording import Recording, flush
from ..runs.sending import Credentials, TooLate, Undeliverable
from . import credentials, metrics
from .clock import clock
from .cpu_budget import Abandoned, CpuBudget
from .stream_buffer import StreamBuffer
from .transport import Post, Unreachable
from .writer import writer

logger = logging.getLogger(__name__)

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

STOPPED = "the console stopped while the agent was working"
_FLUSH_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 2
_MARKING_SECONDS = 20  # The agent has the request's headers meanwhile, and may give up waiting for its body.
_GATHER_SECONDS = 0.005  # A quick agent's whole reply then takes one transaction.
_LINGER_SECONDS = 10  # For this long after a final event, an error or another run may still follow.
_REST_PER_FLUSH = 8  # A flush is followed by a rest this many times its cost, if that is more than `_FLUSH_SECONDS`.


async def deliver(claim: Claim, closing: asyncio.Future[None]) -> None:
    """When `closing` is done, the run ends with what has arrived, or goes back to the queue if it was not sent."""
    try:
        budget = CpuBudget()
        await _Delivery(await _through_outages(Recording, claim, budget.check_deadline), budget, closing).carry_out()
        return
    except ClaimLost:
        logger.warning("Run %s was stopped, or taken over by another process", claim.run_id)
        return
    except Abandoned as error:
        cause = str(error)
    except Exception as error:
        logger.exception("Run %s could not be recorded", claim.run_id)
        cause = f"the console could not record the run ({type(error).__name__})"
    await abort(claim, cause)


async def abort(claim: Claim, cause: str) -> None:
    """If this fails too, the lease lapses and it is tried again."""
    try:
        with contextlib.suppress(ClaimLost):
            metrics.ended(await _through_outages(recording.abort, claim, cause))
    except Exception:
        logger.exception("Run %s could not be ended", claim.run_id)


async def _through_outages(work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Repeat the work until the database takes it. What the agent has reported exists nowhere else."""
    pause = 0.1
    while True:
        try:
            return await in_database(work, *arguments)
        except Exception as error:
            if not outages.is_outage(error):
                raise
        await asyncio.sleep(pause := min(pause * 2, _LONGEST_PAUSE_SECONDS))


class _Delivery:
    """One task reads the stream while this one stores it, so a slow commit never stalls the socket."""

    def __init__(self, recording: Recording, budget: CpuBudget, closing: asyncio.Future[None]) -> None:
        self._recording = recording
        self._closing = closing
        self._buffer = StreamBuffer(recording)
        self._budget = budget
        self._next_flush = 0.0
        self._in_group = True

    async def carry_out(self) -> None:
        recording = self._recording
        try:
            ending = await self._post(
                await _through_outages(sending.prepare, recording.run, recording.fold.run.answers)
            )
        except Undeliverable as error:
            ending = Ending(Transport.UNDELIVERED, str(error))
        except TooLate:
            if await _through_outages(sending.put_back, recording.claim):
                return
            ending = Ending(Transport.UNDELIVERED, "the console's database failed as the request was leaving")
        except Unreachable as error:
            if await _through_outages(sending.try_again_later, recording.claim, recording.run, str(error)):
                return
            ending = Ending(Transport.UNDELIVERED, str(error))
        if recording.fold.recorder.guarded_tools:
            await _through_outages(recording.end_grant)
        await self._budget.compute(lambda: recording.conclude(ending))
        await _through_outages(recording.finish, ending)
        metrics.ended(recording.run)

    async def _post(self, given: Credentials) -> Ending:
        recording = self._recording
        buffer = self._buffer
        headers = {**given.headers, grants.REQUEST_HEADER: recording.grant}
        if given.auth:
            headers["authorization"] = await credentials.authorization(given.auth)
        url = recording.run.thread.agent.url
        body = dumps(given.request_fields | recording.run.request).encode()
        recording.secrets = credentials_in(given.request_fields)
        post = Post(url, headers, body, settings.LIMITS, given.client_certificate, recording.secrets)
        reader = asyncio.create_task(post.stream(self._mark_sent, self._note_guarded, buffer.add))

        def wake(_: object) -> None:
            buffer.arrived.set()

        reader.add_done_callback(wake)
        self._closing.add_done_callback(wake)
        try:
            ending = await self._follow(post, reader)
        finally:
            self._closing.remove_done_callback(wake)
            reader.cancel()
        if given.auth and post.status in (401, 403):
            credentials.forget(given.auth)
        if self._closing.done() and not post.sent:
            raise Unreachable("the console stopped before it had connected to the agent")
        while buffer.waiting:
            await self._step()
        if post.not_a_stream and not buffer.any_frame:
            return post.not_a_stream
        return ending

    async def _follow(self, post: Post, reader: asyncio.Task[Ending]) -> Ending:
        """Store the stream as it comes, until it ends or there is a reason to stop reading."""
        recording = self._recording
        buffer = self._buffer
        deadline = clock.now() + settings.MAX_RUN_SECONDS
        linger_until = None
        while not (reader.done() or recording.over_limit):
            if self._closing.done():
                if recording.fold.end.reached:
                    return Ending()
                return Ending(Transport.STOPPED, STOPPED)
            if linger_until and clock.now() >= linger_until:
                return Ending()
            if clock.now() >= deadline:
                return Ending(Transport.STOPPED, f"the run took more than {settings.MAX_RUN_SECONDS:g} seconds")
            if not buffer.waiting:
                if (patience := settings.LIMITS.silence_seconds - post.silent_for) <= 0:
                    return Ending(cause=post.silence)
                buffer.arrived.clear()
                with self._budget.waiting(), contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(min(patience, min(linger_until or deadline, deadline) - clock.now())):
                        await buffer.arrived.wait()
                continue
            if not buffer.behind:
                with self._budget.waiting():
                    await asyncio.wait([reader], timeout=max(self._next_flush - clock.now(), _GATHER_SECONDS))
            if not reader.done():
                await self._step(reader)
            if recording.fold.end.reached:
                linger_until = linger_until or clock.now() + _LINGER_SECONDS
            else:
                linger_until = None
        if reader.done():
            return reader.result()
        return Ending()

    async def _step(self, reader: asyncio.Task[Ending] | None = None) -> None:
        """Fold some of the buffer and store it. The last step of a finished stream is stored with the outcome."""
        recording = self._recording
        buffer = self._buffer
        budget = self._budget
        started = clock.now()
        await budget.compute(buffer.step)
        buffer.make_room()
        before = budget.used
        # Text that is about to grow again can wait, or a long message would be rewritten without end.
        recording.text_is_due = not buffer.behind
        if recording.unstored and (reader or buffer.waiting):
            alone = True
            if reader and self._in_group and not buffer.behind:
                self._in_group = await writer.flush(recording, unless=reader)
                alone = not self._in_group
            if alone:
                await _through_outages(budget.counted()(flush), [recording])
            self._next_flush = started + max(_FLUSH_SECONDS, _REST_PER_FLUSH * (budget.used - before))
        if budget.exhausted:
            recording.stop(f"the run took more than {settings.MAX_RUN_CPU_SECONDS:g} seconds of processor time")

    async def _mark_sent(self) -> None:
        await _through_outages(self._recording.mark_sent, time.monotonic() + _MARKING_SECONDS)
        if self._closing.done():  # The run is already being recorded as not sent.
            raise asyncio.CancelledError
        metrics.sent(self._recording.run, timezone.now())

    async def _note_guarded(self, headers: Mapping[str, str]) -> None:
        if tools := grants.tools_named(headers.get(grants.RESPONSE_HEADER, "")):
            self._recording.fold.recorder.guarded_tools = tools
            await _through_outages(grants.note_guarded, self._recording.claim, tools)
