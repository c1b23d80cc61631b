"""The side effect that the recipes guard. It writes each target to `ledger`, a file in the working folder."""

import signal


def ship(target):
    """After its effect, a target that begins `boom` raises, and `stuck` waits until its process is killed."""
    with open("ledger", "a") as ledger:
        print(target, file=ledger)
    if target.startswith("boom"):
        raise RuntimeError("boom exploded")
    if target == "stuck":
        signal.pause()
    return f"deployed {target}"
