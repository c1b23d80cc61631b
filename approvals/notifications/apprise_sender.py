"""One message to people, through Apprise."""

import json
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

from approvals.common import outbound
from approvals.common.signals import Milestone
from approvals.core.values import Json
from approvals.models import Notification

from .errors import Undelivered

_SECONDS = 40  # Loading Apprise counts too, and is slow on a busy machine.
_COMMAND = [sys.executable, "-P", str(Path(__file__).with_name("apprise_process.py"))]
_WORD = re.compile(r"[^\W_]+(?:[_-][^\W_]+)*")
_TOOLS_NAMED = 5


def send(notification: Notification, url: str, link: str) -> None:
    """Send it, and wait for the answer. It raises `Undelivered`."""
    title, text = _wording(notification.event, notification.data)
    job = json.dumps({"url": url, "title": title, "body": f"{text}\n{link}"})
    environment = outbound.environment()
    try:
        done = subprocess.run(_COMMAND, input=job, capture_output=True, text=True, timeout=_SECONDS, env=environment)
    except subprocess.TimeoutExpired:
        raise Undelivered(f"It did not answer within {_SECONDS} seconds.") from None
    if done.returncode:
        raise Undelivered(_without_secrets(done.stdout, url) or "Apprise could not send the message.")


def _wording(event: str, data: Json) -> tuple[str, str]:
    agent = _plain(data.get("agent", ""))
    match event:
        case Milestone.BATCH_OPENED:
            return f"{agent} is waiting for a decision", f"To decide: {_items(data)}."
        case Milestone.BATCH_SETTLED:
            return f"A batch of {agent} is {data['batch_status']}", f"It held {_items(data)}."
        case Milestone.BATCH_OVERDUE:
            return f"{agent} is still waiting for a decision", f"To decide: {_items(data)}."
        case Milestone.BATCH_NEEDS_APPROVER:
            return f"A batch of {agent} needs another approver", f"It holds {_items(data)}."
        case Milestone.BATCH_ASSIGNED:
            return f"A batch of {agent} is assigned to {_plain(data['assignee'])}", f"It holds {_items(data)}."
        case Milestone.ATTENTION_NEEDED:
            warnings = ", ".join(code.replace("_", " ") for code in data["warnings"])
            return f"A thread of {agent} needs attention", f"Findings: {warnings}." if warnings else "It is blocked."
    return "Approval Console can reach you", "This is a test."


def _items(data: Json) -> str:
    tools = [name for tool in data["tools"] if (name := _plain(tool))]
    named = ", ".join(tools[:_TOOLS_NAMED]) + (", and more" if len(tools) > _TOOLS_NAMED else "")
    return f"{data['items']} item{'' if data['items'] == 1 else 's'}" + (f" ({named})" if named else "")


def _plain(text: str) -> str:
    """Keep only the words. Every service has its own markup, mentions and links, and each of them needs punctuation."""
    return " ".join(_WORD.findall(text))[:60]


def _without_secrets(text: str, url: str) -> str:
    """Any part of an Apprise URL can be a key, and its warnings sometimes quote one."""
    parts = re.split(r"[/:@?&=,]", url.partition("://")[2])
    for part in sorted({*parts, *map(unquote, parts)}, key=len, reverse=True):
        if len(part) > 3:
            text = text.replace(part, "[hidden]")
    return " ".join(text.split())[:300]
