"""The baseline for sockets: Channels as its tutorial has it, with one group member for each socket."""

import os
import sys
from typing import Any

from channels.generic.websocket import AsyncWebsocketConsumer
from channels.layers import get_channel_layer
from channels.routing import ProtocolTypeRouter
from daphne.server import Server
from django.conf import settings

GROUP = f"inbox-{os.getpid()}"


class Inbox(AsyncWebsocketConsumer):
    async def connect(self) -> None:
        await self.channel_layer.group_add(GROUP, self.channel_name)
        await self.accept()
        await self.send('{"type":"ready"}')

    async def update(self, message: dict) -> None:
        await self.send(message["text"])


async def announce(scope: Any, receive: Any, send: Any) -> None:
    await get_channel_layer().group_send(GROUP, {"type": "update", "text": (await receive())["body"].decode()})
    await send({"type": "http.response.start", "status": 204})
    await send({"type": "http.response.body"})


if __name__ == "__main__":
    layer: dict[str, Any] = {"BACKEND": "channels.layers.InMemoryChannelLayer"}
    if url := os.environ.get("TEST_REDIS_URL"):
        layer = {"BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer", "CONFIG": {"hosts": [url]}}
    settings.configure(CHANNEL_LAYERS={"default": layer})
    application = ProtocolTypeRouter({"http": announce, "websocket": Inbox.as_asgi()})
    Server(application, [f"tcp:port={sys.argv[1]}:interface=127.0.0.1"], ping_interval=3600).run()
