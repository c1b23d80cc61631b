import time

import httpx


def eventually(probe, what="the condition", seconds=30):
    """The first true value that the probe returns."""
    deadline, pause = time.monotonic() + seconds, 0.02
    while True:
        began = time.monotonic()
        try:
            if value := probe():
                return value
        except httpx.TransportError:
            pass
        assert time.monotonic() < deadline, f"Gave up after {seconds} s of waiting for {what}."
        # Each probe takes processor time from the work that it waits for, so a busy machine gets fewer.
        time.sleep(pause := min(max(pause * 1.4, 5 * (time.monotonic() - began)), 0.2))
