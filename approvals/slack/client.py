"""Calling Slack's Web API, with errors that say what to do and hold no token."""

import logging
from functools import cache
from http.client import HTTPException
from typing import Any

import httpx2
from django.conf import settings
from django.db import connection
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.web import SlackResponse

from approvals.common import outbound
from approvals.notifications.errors import Undelivered

_SECONDS = 10
_PASSING = ("internal_error", "fatal_error", "service_unavailable", "request_timeout", "ratelimited", "rate_limited")
_ADVICE = {
    "not_in_channel": "Invite the app to the channel.",
    "channel_not_found": "Check the channel's id, and invite the app to the channel.",
    "is_archived": "The channel is archived.",
    "missing_scope": "Give the app the scopes in its manifest, and install it again.",
}
_BAD_TOKEN = ("invalid_auth", "token_revoked", "account_inactive", "not_authed", "not_allowed_token_type")

# The SDK's own lines quote messages, and addresses that hold a ticket.
silent_logger = logging.Logger("slack_sdk", logging.CRITICAL + 1)


class Refused(Undelivered):
    """Slack has answered with an error of its own."""

    def __init__(self, code: str, token_setting: str) -> None:
        advice = f"Check {token_setting}." if code in _BAD_TOKEN else _ADVICE.get(code, "")
        super().__init__(f"Slack answered {code[:60]}. {advice}".strip())
        self.code = code


class Unanswered(Undelivered):
    """Slack may have done what it was asked."""


@cache
def web_client() -> WebClient:
    """The outbox repeats what has failed. The SDK's own retry could post a message twice."""
    client = WebClient(
        token=settings.SLACK_BOT_TOKEN,
        base_url=settings.SLACK_API_URL,
        timeout=_SECONDS,
        ssl=outbound.tls_context(),
        logger=silent_logger,
        retry_handlers=[],
    )
    client.proxy = outbound.proxy_for(httpx2.URL(settings.SLACK_API_URL))  # The SDK itself ignores NO_PROXY.
    return client


def call(method: str, **arguments: Any) -> SlackResponse:
    """Call a method such as `chat.update`, outside any transaction. It raises `Undelivered`."""
    if not settings.SLACK_BOT_TOKEN:
        raise Undelivered("CONSOLE_SLACK_BOT_TOKEN is not set.", is_passing=True)
    connection.close()  # A pooled one must not wait for the answer.
    try:
        return web_client().api_call(method, json=arguments)
    except (SlackApiError, OSError, HTTPException) as error:
        raise failure_of(error, "CONSOLE_SLACK_BOT_TOKEN") from None


def failure_of(error: Exception, token_setting: str) -> Undelivered:
    if not isinstance(error, SlackApiError):
        return Unanswered(f"Slack could not be reached ({type(error).__name__}).", is_passing=True)
    reply = error.response
    if not isinstance(reply, SlackResponse) or reply.status_code >= 500:
        return Undelivered("Slack is not working.", is_passing=True)
    if reply.status_code == 429:
        asked = {name.lower(): str(value) for name, value in reply.headers.items()}.get("retry-after", "")
        seconds = int(asked) if asked.isdecimal() else 1
        return Undelivered("Slack is limiting the rate of messages.", max(seconds, 1), is_passing=True)
    code = str(reply.get("error", f"HTTP {reply.status_code}"))
    if code in _PASSING:
        return Undelivered(f"Slack is not working ({code}).", is_passing=True)
    return Refused(code, token_setting)
