"""Which of a client's headers go on to the agent."""

from collections.abc import Mapping

from django.conf import settings
from django.contrib.messages.storage.cookie import CookieStorage

from approvals.models import Agent
from approvals.models.agents import validate_headers
from approvals.services.errors import as_application_error

from . import own_token


def forwarded(agent: Agent, headers: Mapping[str, str]) -> dict[str, str]:
    """Those that the agent's settings list, less the console's own token and cookies."""
    listed = {name.lower(): headers[name] for name in agent.forward_headers if name in headers}
    if "cookie" in listed:
        own = (settings.SESSION_COOKIE_NAME, settings.CSRF_COOKIE_NAME, CookieStorage.cookie_name)
        cookies = [cookie.strip() for cookie in listed["cookie"].split(";")]
        listed["cookie"] = "; ".join(cookie for cookie in cookies if cookie.partition("=")[0].strip() not in own)
    kept = {name: value for name, value in listed.items() if value and not own_token.is_in(value, headers)}
    with as_application_error("headers"):
        validate_headers(kept)
    return kept
