"""On a console's PYTHONPATH, this lets it reach only the loopback ports in FENCE_PORTS."""

import os
import sys

PORTS = {int(port) for port in os.environ["FENCE_PORTS"].split(",")}


def fence(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        allowed = not arguments[1] or (arguments[1][0] == "127.0.0.1" and arguments[1][1] in PORTS)
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        allowed = arguments[0] in ("127.0.0.1", b"127.0.0.1")
    else:
        return
    if not allowed:
        print(f"FENCE: refused {event}", file=sys.stderr, flush=True)
        raise PermissionError("The test allows no such address.")


sys.addaudithook(fence)
