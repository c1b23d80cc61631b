"""Sends the message on standard input, and prints Apprise's warnings.

It is a process of its own because Apprise reads replies with no bound on their size or their time, and only a process
can be capped and stopped.
"""

import contextlib
import json
import signal
import sys

_MEMORY_BYTES = 400 * 2**20
_LIFETIME_SECONDS = 50  # The console may die before it can stop this process.


def main() -> int:
    with contextlib.suppress(ImportError, OSError, ValueError):  # Not every system has these.
        import resource

        signal.alarm(_LIFETIME_SECONDS)
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    import apprise

    job = json.load(sys.stdin)
    asset = apprise.AppriseAsset(http_redirects=False, async_mode=False, service_timeout=0)
    result = apprise.Apprise(job["url"], asset).notify(job["body"], job["title"], body_format=apprise.NotifyFormat.TEXT)
    print(" ".join(entry.message for entry in result.logs())[:10_000])
    if result:
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(main())
