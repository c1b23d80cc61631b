"""What a long conversation takes in the database, and how quickly its runs read back."""

from collections.abc import AsyncIterator
from functools import partial

import httpx

from tests.operations.rig import stored_bytes
from tests.support.client import Conversation
from tests.support.server import Console

from .bench import AGENT, Row, client_of, milliseconds, new_console

_TURNS, _CHARACTERS = 200, 2000
_TEXT_KILOBYTES = _TURNS * _CHARACTERS / 1000


def _converse(console: Console, message: str, turns: int) -> tuple[Conversation, float]:
    """A new thread of that many turns, and the kilobytes that it added to the database."""
    before, thread = stored_bytes(console), console.admin.start(AGENT, message)
    for _ in range(turns - 1):
        thread.say(message)
    return thread, (stored_bytes(console) - before) / 1000


async def _read_back(http: httpx.AsyncClient, run: dict) -> int:
    replies = [await http.get(f"/api/v1/runs/{run['id']}/{part}") for part in ("", "events/")]
    return sum(len(reply.raise_for_status().content) for reply in replies)


async def storage(agent: str) -> AsyncIterator[Row]:
    with new_console(agent) as console:
        thread, kilobytes = _converse(console, f"write {_CHARACTERS}", _TURNS)
        yield Row("Storage of 200 turns of 2 KB", kilobytes, _TEXT_KILOBYTES, "KB", 10)
        as_long, _ = _converse(console, f"write {_CHARACTERS * _TURNS // 10}", 10)
        runs = thread.rows("runs")
        tenths = {"its own turn 10": runs[9], "turn 10 of a thread with as much text": as_long.rows("runs")[9]}
        async with client_of(console) as http:
            for name, tenth in tenths.items():
                read_last, read_tenth = (partial(_read_back, http, run) for run in (runs[-1], tenth))
                times = await milliseconds(read_last, read_tenth, rounds=41)
                note = f"{await read_last() / await read_tenth():.1f} times the bytes"
                yield Row(f"Reading back turn 200, against {name}", *times, "ms", 1.5, note)
    with new_console(agent) as console:
        _, kilobytes = _converse(console, f"rename {_CHARACTERS}", _TURNS)
    yield Row("Storage of 200 turns, with all ids new in each snapshot", kilobytes, _TEXT_KILOBYTES, "KB", 10)


async def storage_growth(agent: str) -> AsyncIterator[Row]:
    kilobytes = []
    for turns in (10 * _TURNS, _TURNS):
        with new_console(agent) as console:
            kilobytes.append(_converse(console, f"write {_CHARACTERS}", turns)[1])
    yield Row("Storage of ten times the turns", *kilobytes, "KB", 12)
