"""Running Daphne, and starting and stopping the background tasks around it, since it has no ASGI lifespan."""

import asyncio
import contextlib
import gc
import logging
import signal
import sys
from collections.abc import Callable

from channels.routing import get_default_application
from django.conf import settings
from django.core.management.base import CommandError
from django.db import connection

from approvals.agui.runner.loop import runner
from approvals.agui.runs import leases
from approvals.common.background import spawn
from approvals.live.broadcast import broadcast
from approvals.maintenance import sealed
from approvals.models import ReceiverKind
from approvals.notifications import apprise_sender, notifier, webhooks
from approvals.presenting import catching_up
from approvals.slack import posting
from approvals.slack.listener import Listener
from approvals.threads.hub import hub

from . import sweeps
from .database import database_identity, prepare_database
from .health import database_watch
from .locks import ProcessLock
from .protocols import Server

logger = logging.getLogger(__name__)

_CLOSING_SECONDS = 2
_SENDERS = {
    ReceiverKind.WEBHOOK.value: webhooks.send,
    ReceiverKind.APPRISE.value: apprise_sender.send,
    ReceiverKind.SLACK.value: posting.send,
}
_WRONG_KEY = (
    "The secret key cannot open %s. Put the key that was in use back in CONSOLE_SECRET_KEY or CONSOLE_OLD_SECRET_KEYS, "
    "or enter them again."
)


def serve(host: str, port: int, on_ready: Callable[[str], None]) -> None:
    process_lock = ProcessLock(alone=not settings.REDIS_URL)
    process_lock.take()
    prepare_database()
    for secret in sealed.unreadable():
        logger.warning(_WRONG_KEY, secret)
    if process_lock.alone:
        leases.lapse_all()
    catching_up.go_on()  # After an upgrade, the latest threads are masked before anyone can read them.
    identity = database_identity()
    connection.close()
    _allow_many_connections()

    async def serve_until_signal() -> None:
        try:
            signals = _stop_signals()
            database_watch.start(process_lock)
            hub.start(identity)
            broadcast.start()
            sweeps.start()
            runner.start()
            address = f"http://{f'[{host}]' if ':' in host else host}:{server.listening_addresses[0][1]}"
            notifier.start(settings.PUBLIC_URL or address, _SENDERS)
            slack = Listener(settings.PUBLIC_URL or address)
            slack.start()
            on_ready(address)
            await signals.acquire()
            logger.info("Stopping. Runs have %g seconds to finish; signal again to cut them.", settings.GRACE_SECONDS)
            await slack.stop()
            await runner.stop(settings.GRACE_SECONDS, hurry=spawn(signals.acquire()))
            hub.close()
            await server.close_connections(_CLOSING_SECONDS)
        except Exception:
            logger.exception("The console cannot go on")
            raise
        finally:
            server.stop()

    def begin() -> None:
        server.install_protocols()
        asyncio.get_event_loop().call_soon(lambda: started.append(spawn(serve_until_signal())))

    started: list[asyncio.Task[None]] = []
    interface = host.replace(":", r"\:")
    server = Server(
        get_default_application(),
        endpoints=[f"tcp:port={port}:interface={interface}:backlog=2048"],
        signal_handlers=False,
        ready_callable=begin,
        request_buffer_size=256 * 1024,
        proxy_forwarded_address_header="x-forwarded-for" if settings.BEHIND_PROXY else None,
        websocket_handshake_timeout=30,
        websocket_connect_timeout=30,
        websocket_max_message_size=64 * 1024,
    )
    sys.setswitchinterval(0.001)  # A busy fold then delays each step of a request by 1 ms, not 5.
    gc.set_threshold(20_000)  # A request's objects are mostly gone by then.
    gc.freeze()  # No collection then walks through every loaded module.
    server.run()
    if not started:
        raise CommandError(f"Could not listen on {host}, port {port}. Is something else using it?")
    started[0].result()


def _stop_signals() -> asyncio.Semaphore:
    """Give a semaphore that is released once for each SIGTERM or SIGINT."""
    received = asyncio.Semaphore(0)
    loop = asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(received.release))
    return received


def _allow_many_connections() -> None:
    """The usual soft limit of 1,024 open files is less than a team's sockets."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65_536)), hard))
