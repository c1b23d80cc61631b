"""Saying, in one line, why a tool did not run."""

import logging

import httpx

logger = logging.getLogger("approval_guard")


class NotApproved(Exception):
    """The tool did not run. The message says why."""


def not_approved(tool: str, why: str) -> NotApproved:
    why = " ".join(why.split())
    logger.warning("%s did not run: %s", tool, why)  # Some frameworks swallow what a tool raises.
    return NotApproved(f"[Approval Guard] {tool} did not run: {why}")


def code_of(reply: httpx.Response) -> str:
    """Give the code of the console's error, or nothing if the reply is not one."""
    try:
        return str(reply.json()["errors"][0]["code"])
    except (ValueError, LookupError, TypeError):
        return ""


def reason_of(reply: httpx.Response) -> str:
    if not code_of(reply):
        return f"the console's address answered HTTP {reply.status_code}. Check APPROVAL_CONSOLE_URL."
    error = reply.json()["errors"][0]
    if error.get("attr"):
        return "{attr}: {detail} ({code})".format(**error)
    return "{detail} ({code})".format(**error)


def name_of(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")
