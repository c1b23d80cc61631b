import time

import httpx


def eventually(probe, what="the condition", seconds=30):
    """The first true value that the probe returns."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if value := probe():
                return value
        except httpx.TransportError:
            pass
        assert time.monotonic() < deadline, f"Gave up after {seconds} s of waiting for {what}."
        time.sleep(0.025)
