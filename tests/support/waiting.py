import time

import httpx


def eventually(probe, what="the condition", seconds=30):
    """The first true value that the probe returns."""
    deadline, pause = time.monotonic() + seconds, 0.025
    while True:
        try:
            if value := probe():
                return value
        except httpx.TransportError:
            pass
        assert time.monotonic() < deadline, f"Gave up after {seconds} s of waiting for {what}."
        time.sleep(pause)
        pause = min(pause * 1.4, 0.2)  # each probe takes processor time from the work that it waits for
