"""One message to people, through Apprise."""

import json
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

from django.db import connection

from approvals.common import outbound
from approvals.models import Notification

from . import for_people
from .errors import Undelivered

_SECONDS = 40  # Loading Apprise counts too, and is slow on a busy machine.
_COMMAND = [sys.executable, "-P", str(Path(__file__).with_name("apprise_process.py"))]


def send(notification: Notification, link: str) -> None:
    """Send it, and wait for the answer."""
    url = notification.receiver.url
    title, text = for_people.message(notification)
    connection.close()  # A pooled one must not wait for the answer.
    job = json.dumps({"url": url, "title": title, "body": f"{text}\n{link}"})
    environment = outbound.environment()
    try:
        done = subprocess.run(_COMMAND, input=job, capture_output=True, text=True, timeout=_SECONDS, env=environment)
    except subprocess.TimeoutExpired:
        raise Undelivered(f"It did not answer within {_SECONDS} seconds.") from None
    if done.returncode:
        raise Undelivered(_without_secrets(done.stdout, url) or "Apprise could not send the message.")


def _without_secrets(text: str, url: str) -> str:
    """Any part of an Apprise URL can be a key, and its warnings sometimes quote one."""
    parts = re.split(r"[/:@?&=,]", url.partition("://")[2])
    for part in sorted({*parts, *map(unquote, parts)}, key=len, reverse=True):
        if len(part) > 3:
            text = text.replace(part, "[hidden]")
    return " ".join(text.split())[:300]
