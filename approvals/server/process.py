"""Daphne, with the start and the stop that it has no lifespan for."""

import asyncio
from collections.abc import Callable

from channels.routing import get_default_application
from django.conf import settings
from django.core.management.base import CommandError
from django.db import connection


def serve(host: str, port: int, on_ready: Callable[[str], None]) -> None:
    """Blocks until a signal stops it. `on_ready` gets the address, on the event loop, once the port is open."""
    # Importing Daphne's server installs its reactor, which other commands must be spared.
    from daphne.endpoints import build_endpoint_description_strings
    from daphne.server import Server
    from twisted.internet import defer, reactor

    from approvals import notifier
    from approvals.live.broadcast import broadcast
    from approvals.live.hub import hub
    from approvals.runner.loop import runner

    def start() -> None:
        if server.listening_addresses:
            hub.start()
            broadcast.start()
            runner.start()
            notifier.start()
            reactor.addSystemEventTrigger("before", "shutdown", stop)
            on_ready(f"http://{f'[{host}]' if ':' in host else host}:{server.listening_addresses[0][1]}")

    def stop() -> defer.Deferred[None]:
        return defer.Deferred.fromFuture(asyncio.ensure_future(runner.stop(settings.GRACE_SECONDS)))

    connection.close()
    server = Server(
        get_default_application(),
        endpoints=build_endpoint_description_strings(host=host, port=port),
        ready_callable=lambda: reactor.callLater(0, start),
    )
    server.run()
    if not server.listening_addresses:
        raise CommandError(f"Could not listen on {host}, port {port}. Is something else using it?")
