"""A nightly job that asks for itself. It is written as any program would be, with the guard, over HTTP."""

from contextlib import suppress
from functools import partial

from approval_guard import Guard, NotApproved

from .sandbox import sandbox

SLUG = "nightly-cleanup"
NAME = "Nightly clean-up job"
DESCRIPTION = "A script that asks for itself, and deletes only what you approve."


def delete_backup(name: str) -> str:
    return sandbox.run("delete_backup", {"name": name})


async def clean_up(address: str, token: str) -> None:
    guard = Guard(address, token=token, agent=SLUG)
    calls = [partial(delete_backup, name) for name in ("orders-mar", "orders-apr")]
    with suppress(NotApproved), guard.job("clean-up 412"):
        await guard.ask_all_async(calls, message="Tonight's clean-up: two backups are past their retention")
