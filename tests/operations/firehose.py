"""The console's server around an application that writes as fast as it may. `/sent` says how far it got."""

import asyncio
import json
import sys

import django
from django.conf import settings

PIECE = b"x" * 65536
PIECES = 1000
progress = {"sent": 0, "dropped": False}


async def application(scope, receive, send):
    await receive()
    if scope["path"] == "/sent":
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": json.dumps(progress).encode()})
        return
    progress.update(sent=0, dropped=False)
    leaving = asyncio.create_task(receive())
    if scope["type"] == "http":
        opening = {"type": "http.response.start", "status": 200}
        piece = {"type": "http.response.body", "body": PIECE, "more_body": True}
    else:
        opening, piece = {"type": "websocket.accept"}, {"type": "websocket.send", "bytes": PIECE}
    await send(opening)
    if scope["path"] == "/broken":
        await send(piece)
        raise RuntimeError
    while progress["sent"] < PIECES and not leaving.done():
        await send(piece)
        progress["sent"] += 1
        await asyncio.sleep(0)
    progress["dropped"] = leaving.done()
    if scope["type"] == "http":
        await send({"type": "http.response.body"})


if __name__ == "__main__":
    django.setup()
    settings.ASGI_APPLICATION = "tests.operations.firehose.application"
    from approvals.server import serve

    serve("127.0.0.1", int(sys.argv[1]), on_ready=print)
