"""The notifier of one process. Each receiver has a task and a thread to itself, so that none waits for another."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from typing import Any
from uuid import UUID

from django.urls import reverse

from approvals.common import outages
from approvals.common.background import every, in_database, in_own_thread, spawn
from approvals.common.signals import notification_queued
from approvals.models import Notification, encryption

from . import outbox
from .errors import Skipped, Undelivered

logger = logging.getLogger(__name__)

_POLL_SECONDS = 1

# It takes the notification and the link to its page. It raises `Undelivered` or `Skipped`.
Sender = Callable[[Notification, str], None]


def start(address: str, senders: Mapping[str, Sender]) -> None:
    """Call on the server's event loop, with a sender for each kind of receiver. Links lead to `address`."""
    Notifier(address, senders).start()


class Notifier:
    def __init__(self, address: str, senders: Mapping[str, Sender]) -> None:
        self._address = address
        self._senders = senders
        self._busy: set[UUID] = set()
        self._loop = asyncio.get_running_loop()
        self._wake = asyncio.Event()

    def start(self) -> None:
        notification_queued.connect(self._on_queued)
        spawn(every(_POLL_SECONDS, self._look, self._wake))
        spawn(every(3600, self._forget))

    def _on_queued(self, **_: Any) -> None:
        self._loop.call_soon_threadsafe(self._wake.set)

    async def _forget(self) -> None:
        await in_database(outbox.forget_old)

    async def _look(self) -> None:
        for receiver_id in set(await in_database(outbox.receivers_with_work)) - self._busy:
            self._busy.add(receiver_id)
            spawn(self._drain(receiver_id))

    async def _drain(self, receiver_id: UUID) -> None:
        try:
            while claimed := await in_database(outbox.claim_next, receiver_id):
                await in_database(outbox.finish_attempt, claimed, await in_own_thread(self._attempt, claimed))
        except Exception as error:
            if not outages.is_outage(error):
                logger.exception("Notifying receiver %s failed", receiver_id)
        finally:
            self._busy.discard(receiver_id)

    def _attempt(self, claimed: Notification) -> Undelivered | Skipped | None:
        path = "/"
        if claimed.thread_id:
            path = reverse("web:thread", kwargs={"pk": claimed.thread_id})
        try:
            self._senders[claimed.receiver.kind](claimed, self._address + path)
        except Skipped as skipped:
            return skipped
        except Undelivered as failure:
            problem = failure
        except encryption.Unreadable as failure:
            problem = Undelivered(str(failure))
        except Exception as failure:  # Only its type is safe to keep, as its message could quote the URL.
            problem = Undelivered(f"The attempt failed ({type(failure).__name__}).")
        else:
            return None
        logger.warning("Receiver %r, attempt %d: %s", claimed.receiver.name, claimed.attempts, problem.cause)
        return problem
