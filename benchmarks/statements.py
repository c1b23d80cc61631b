"""How many statements one round trip makes. Run as a module, this is `approval-console`, logging each statement."""

import asyncio
import os
import re
import statistics
import sys
import time
from collections.abc import AsyncIterator

from django.conf import settings

from console.cli import main

from .bench import client_of, new_console, run_input
from .streams import through_gateway

_STATEMENT = re.compile(r"^\(\d\.\d+\) (?!BEGIN|COMMIT|ROLLBACK|SAVEPOINT|RELEASE)", re.MULTILINE)


async def statements(agent: str) -> AsyncIterator[str]:
    def logged() -> int:
        return len(_STATEMENT.findall(console.log.read_text()))

    with new_console(agent) as console:
        console.kill()
        console.env["CONSOLE_DEBUG"] = "true"  # without it, Django logs no statement
        console.start(sys.executable, "-m", __name__)
        before, counts = logged(), []
        await asyncio.sleep(5)
        polling_each_second = (logged() - before) / 5
        async with client_of(console) as http:
            for _ in range(15):
                before, began = logged(), time.monotonic()
                await through_gateway(http, run_input("ask 1 0.2"), 1)
                counts.append(logged() - before - polling_each_second * (time.monotonic() - began))
    count = round(statistics.median(counts))
    yield f"| Statements in a round trip | {count} | | | | | |"


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    settings.LOGGING["loggers"]["django.db.backends"] = {"level": "DEBUG"}
    main()
