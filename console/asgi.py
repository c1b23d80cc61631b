import os

from channels.routing import ProtocolTypeRouter, URLRouter
from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")
http = get_asgi_application()

from approvals.live.consumers import routes  # noqa: E402 - needs the apps to be loaded

application = ProtocolTypeRouter({"http": http, "websocket": URLRouter(routes)})
