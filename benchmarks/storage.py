"""What a long conversation takes in the database, and how quickly its runs read back."""

from collections.abc import AsyncIterator

from tests.operations.rig import stored_bytes

from .bench import AGENT, Row, client_of, milliseconds, new_console

_TURNS, _CHARACTERS = 200, 2000
_MESSAGE = f"write {_CHARACTERS}"


async def storage(agent: str) -> AsyncIterator[Row]:
    with new_console(agent) as console:
        empty, thread = stored_bytes(console), console.admin.start(AGENT, _MESSAGE)
        for _ in range(_TURNS - 1):
            thread.say(_MESSAGE)
        kilobytes = (stored_bytes(console) - empty) / 1000
        yield Row("Storage of 200 turns of 2 KB", kilobytes, _TURNS * _CHARACTERS / 1000, "KB", 10)
        runs = [run["id"] for run in thread.rows("runs")]
        async with client_of(console) as http:

            async def read(run: str) -> int:
                replies = [await http.get(f"/api/v1/runs/{run}/{part}") for part in ("", "events/")]
                return sum(len(reply.raise_for_status().content) for reply in replies)

            tenth, last = runs[9], runs[-1]
            times = await milliseconds(lambda: read(last), lambda: read(tenth), rounds=21)
            note = f"{await read(last) / await read(tenth):.0f} times the bytes"
    yield Row("Reading back turn 200, against turn 10", *times, "ms", 1.5, note)


async def storage_growth(agent: str) -> AsyncIterator[Row]:
    with new_console(agent) as console:
        empty, thread, kilobytes = stored_bytes(console), console.admin.start(AGENT, _MESSAGE), []
        for turn in range(2, 10 * _TURNS + 1):
            thread.say(_MESSAGE)
            if turn in (_TURNS, 10 * _TURNS):
                kilobytes.append((stored_bytes(console) - empty) / 1000)
    yield Row("Storage of ten times the turns", kilobytes[1], kilobytes[0], "KB", 12)
