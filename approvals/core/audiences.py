"""What is left out of a record for those who may read it, but not all of it."""

import html
from collections.abc import Iterable
from urllib.parse import quote, unquote, unquote_plus, urlsplit, urlunsplit

from .values import Json, as_dict

_SHORTEST_KEY = 8  # A shorter value would match ordinary words.


def without_query(url: str) -> str:
    """Leave out the parts of an address in which hosts take a key."""
    return urlunsplit(urlsplit(url)._replace(query="", fragment=""))


def without_keys(text: str, url: str) -> str:
    """Hide the address's query, and each long value in it, however an agent's error has encoded them."""
    query = urlsplit(url).query
    written = [part.partition("=")[2] or part for part in query.split("&")]
    for secret in [each for each in (query, *written) if len(unquote(each)) >= _SHORTEST_KEY]:
        plain = unquote(secret)
        for spelling in (
            secret,
            plain,
            unquote_plus(secret),
            quote(plain, safe=""),
            html.escape(secret),
            html.escape(plain),
        ):
            text = text.replace(spelling, "[hidden]")
    return text


def audit_data(action: str, data: Json, *, a_reviewer: bool) -> Json:
    """Give the data of an audit entry as it is shown. A requester gets no more than their chat would show."""
    changes = as_dict(data, "changes")
    if action.startswith("agent.") and "url" in changes:  # Older entries hold the whole address.
        return {**data, "changes": {**changes, "url": without_query(changes["url"])}}
    if a_reviewer:
        return data
    if "rule_text" in data:
        return {**data, "rule_text": None}
    if action == "permit.refused":  # These are the tool's own, and may hold what the model never saw.
        return {**data, "arguments": None}
    return data


def without_secrets(text: str, values: Iterable[str]) -> str:
    """Hide these values of headers in an error's text, also where it quotes a token without its scheme."""
    for value in values:
        for secret in filter(None, (value, value.rpartition(" ")[2])):
            text = text.replace(secret, "[hidden]")
    return text
