"""What is left out of a record for those who may read it, but not all of it."""

from urllib.parse import urlsplit, urlunsplit

from .values import Json, as_dict


def without_query(url: str) -> str:
    """Leave out the parts of an address in which hosts take a key."""
    return urlunsplit(urlsplit(url)._replace(query="", fragment=""))


def audit_data(action: str, data: Json, *, for_a_reviewer: bool) -> Json:
    """Give the data of an audit entry as it is shown. A requester gets no more than their chat would show."""
    changes = as_dict(data, "changes")
    if action.startswith("agent.") and "url" in changes:  # older entries hold the whole address
        return {**data, "changes": {**changes, "url": without_query(changes["url"])}}
    if for_a_reviewer:
        return data
    if "rule_text" in data:
        return {**data, "rule_text": None}
    if action == "permit.refused":  # these are the tool's own, and may hold what the model never saw
        return {**data, "arguments": None}
    return data
