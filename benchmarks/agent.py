"""The agent under every benchmark, in a process of its own. The last user message says what it should do."""

import asyncio
import contextlib
import json
import os
import re
import sys
import uuid
from collections.abc import Awaitable, Callable

from tests.support.streams import FINISHED, STARTED, asking_for, executing, says, snapshot


async def play(request: dict, emit: Callable[[dict | None], Awaitable[None]]) -> None:
    said = [message["content"] for message in request["messages"] if message["role"] == "user"]
    verb, count, *rest = said[-1].split()
    seconds = float(rest[0]) if rest else 0
    ids = {"threadId": request["threadId"], "runId": request["runId"]}
    if verb == "ask":  # ask COUNT SECONDS: that many approvals, in runs that take that long
        await asyncio.sleep(seconds)
        targets = [f"{len(said)}-{number}" for number in range(int(count))]
        for event in executing(*targets) if "resume" in request else asking_for(*targets):
            if event["type"] == "TOOL_CALL_ARGS" and rest[1:]:  # ask COUNT SECONDS KEY: with a random value under it
                event["delta"] = json.dumps(json.loads(event["delta"]) | {rest[1]: os.urandom(20).hex()})
            await emit(event | ids if event["type"].startswith("RUN_") else event)
        return
    if verb == "hang":  # hang SECONDS: nothing but a comment at that interval
        await emit(STARTED | ids)
        while True:
            await asyncio.sleep(int(count))
            await emit(None)
    if verb in ("write", "rename"):  # write CHARACTERS: that much new text, and a snapshot of everything
        message = {"id": uuid.uuid4().hex, "role": "assistant", "content": os.urandom(int(count) // 2).hex()}
        earlier = request["messages"]
        if verb == "rename":  # the same, with a new id for every earlier message
            earlier = [each | {"id": str(uuid.uuid4())} for each in earlier]
        whole = snapshot(*earlier, message)
        for event in (STARTED | ids, *says(message["content"], message["id"]), whole, FINISHED | ids):
            await emit(event)
        return
    opening, word, closing = says("word ", uuid.uuid4().hex)  # say COUNT SECONDS: that many events over that long
    began = asyncio.get_running_loop().time()
    await emit(STARTED | ids)
    await emit(opening)
    for number in range(1, int(count) + 1):
        if seconds:
            await asyncio.sleep(began + seconds * number / int(count) - asyncio.get_running_loop().time())
        await emit(word)
    await emit(closing)
    await emit(FINISHED | ids)


async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    async def emit(event: dict | None) -> None:
        frame = b"data: %s\n\n" % json.dumps(event).encode() if event else b": ping\n\n"
        writer.write(b"%x\r\n%s\r\n" % (len(frame), frame))
        await writer.drain()

    with contextlib.closing(writer), contextlib.suppress(ConnectionError, asyncio.IncompleteReadError):
        length = re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))[1]
        request = json.loads(await reader.readexactly(int(length)))
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n")
        writer.write(b"Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n")
        await play(request, emit)
        writer.write(b"0\r\n\r\n")


async def main(port: int) -> None:
    async with await asyncio.start_server(answer, "127.0.0.1", port, backlog=1024) as server:
        await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1])))
