import os
from contextlib import ExitStack
from typing import Any

from channels.routing import ProtocolTypeRouter, URLRouter
from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")
site = get_asgi_application()

# These need the apps to be loaded.
from approvals.api.waiting import Application, WaitingRoom  # noqa: E402
from approvals.live.consumers import routes  # noqa: E402
from approvals.server.health import readiness  # noqa: E402

waiting_room = WaitingRoom(site)


def _application_for(scope: Any) -> Application:
    if scope["path"] == "/healthz":
        return readiness
    if scope["method"] == "GET" and scope["path"].startswith("/api/v1/requests/"):
        return waiting_room
    return site


async def http(scope: Any, receive: Any, send: Any) -> None:
    # A view puts on this stack what it holds until its stream ends, even if the client leaves before it has begun.
    with ExitStack() as held:
        await _application_for(scope)(scope | {"held": held}, receive, send)


application = ProtocolTypeRouter({"http": http, "websocket": URLRouter(routes)})
