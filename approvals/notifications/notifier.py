"""The notifier of one process. Each receiver has a task and a thread to itself, so that none waits for another."""

import asyncio
import logging
import threading
from concurrent.futures import Future
from typing import Any
from uuid import UUID

from django.conf import settings
from django.urls import reverse

from approvals.common import outages
from approvals.common.background import every, in_database, spawn
from approvals.common.signals import notification_queued
from approvals.models import Notification, ReceiverKind, encryption

from . import apprise_sender, outbox, webhooks
from .errors import Undelivered

logger = logging.getLogger(__name__)

_POLL_SECONDS = 1
_SENDERS = {ReceiverKind.WEBHOOK.value: webhooks.send, ReceiverKind.APPRISE.value: apprise_sender.send}


def start(address: str = "") -> None:
    """Call on the server's event loop. Links lead to `address` unless the console has a public URL."""
    Notifier(settings.PUBLIC_URL or address).start()


class Notifier:
    def __init__(self, address: str) -> None:
        self._address = address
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
                outcome: Future[tuple[str, int, bool]] = Future()
                # A pool could be filled by slow receivers, and would be waited for at exit.
                threading.Thread(target=self._attempt, args=(claimed, outcome), name="notifier", daemon=True).start()
                await in_database(outbox.finish_attempt, claimed, *await asyncio.wrap_future(outcome))
        except Exception as error:
            if not outages.is_outage(error):
                logger.exception("Notifying receiver %s failed", receiver_id)
        finally:
            self._busy.discard(receiver_id)

    def _attempt(self, claimed: Notification, outcome: Future[tuple[str, int, bool]]) -> None:
        error = ""
        wait = 0
        is_gone = False
        try:
            if claimed.thread_id:
                path = reverse("web:thread", kwargs={"pk": claimed.thread_id})
            else:
                path = "/"
            url = encryption.decrypt(claimed.receiver.sealed_url, "Its URL and secret")
            _SENDERS[claimed.receiver.kind](claimed, url, self._address + path)
        except Undelivered as failure:
            error = str(failure)
            wait = failure.retry_after
            is_gone = failure.is_gone
        except encryption.Unreadable as failure:
            error = str(failure)
        except Exception as failure:  # Only its type is safe to keep, as its message could quote the URL.
            error = f"The attempt failed ({type(failure).__name__})."
        if error:
            logger.warning("Receiver %r, attempt %d: %s", claimed.receiver.name, claimed.attempts, error)
        outcome.set_result((error, wait, is_gone))
