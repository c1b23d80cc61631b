import os
from typing import Any

import django
from channels.routing import ProtocolTypeRouter, URLRouter

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")
django.setup(set_prefix=False)

# These need the apps to be loaded.
from approvals.live.consumers import routes  # noqa: E402
from approvals.server.handler import Handler  # noqa: E402
from approvals.server.health import readiness  # noqa: E402

site = Handler()


async def http(scope: Any, receive: Any, send: Any) -> None:
    await (readiness if scope["path"] == "/healthz" else site)(scope, receive, send)


application = ProtocolTypeRouter({"http": http, "websocket": URLRouter(routes)})
