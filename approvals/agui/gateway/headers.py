"""Which of a client's headers go on to the agent. The console's own token never does, in a header or elsewhere."""

import base64
import re
from collections.abc import Mapping

from django.conf import settings
from django.contrib.messages.storage.cookie import CookieStorage

from approvals.common.errors import as_application_error
from approvals.models import Agent
from approvals.models.agents import validate_headers


def forwarded(agent: Agent, headers: Mapping[str, str]) -> dict[str, str]:
    """Give those that the agent's settings list, less the console's own token and cookies."""
    listed = {name.lower(): headers[name] for name in agent.forward_headers if name in headers}
    if "cookie" in listed:
        own = (settings.SESSION_COOKIE_NAME, settings.CSRF_COOKIE_NAME, CookieStorage.cookie_name)
        cookies = [cookie.strip() for cookie in listed["cookie"].split(";")]
        listed["cookie"] = "; ".join(cookie for cookie in cookies if cookie.partition("=")[0].strip() not in own)
    kept = {name: value for name, value in listed.items() if value and not holds_own_token(value, headers)}
    with as_application_error("headers"):
        validate_headers(kept)
    return kept


# One ASCII character, as JSON inside JSON, a URL or HTML may spell it.
_ESCAPE = re.compile(r"(?:\\u00|%|&#x)([0-7][0-9a-f]);?|&#([0-9]{2,3});", re.IGNORECASE)


def holds_own_token(text: str, headers: Mapping[str, str]) -> bool:
    """Say whether the text holds the token of the request with these headers: plainly, escaped or in Base64."""
    secret = headers["Authorization"].split()[-1].rpartition(".")[2]  # What precedes the dot is its public id.
    # Each level of nesting doubles the backslashes.
    unescaped = _ESCAPE.sub(_character, re.sub(r"\\{2,}", r"\\", text))
    return secret in text or any(spelling in unescaped for spelling in (secret, *_in_base64(secret)))


def _character(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16) if escape[1] else int(escape[2]))


def _in_base64(secret: str) -> list[str]:
    """Base64 works in threes of bytes, so there are three spellings. Their ends depend on the text around them."""
    return [base64.b64encode(b" " * offset + secret.encode()).decode()[4:-4] for offset in range(3)]
