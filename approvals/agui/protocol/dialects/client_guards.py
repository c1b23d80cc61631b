"""Finding the `forwardedProps` by which some frameworks take an answer from whoever writes the request."""

from typing import Any

from approvals.core.values import as_dict


def props_at(props: Any, *path: str) -> dict[str, Any]:
    """Give the values at a path that are set, by their dotted names.

    Give the path in lower case and without underscores. Adapters convert between spellings, so every spelling matches.
    """
    found = {"forwardedProps": props}
    for step in path:
        found = {
            f"{name}.{key}": child
            for name, value in found.items()
            for key, child in as_dict(value).items()
            if key.lower().replace("_", "") == step and child not in (None, "")
        }
    return found


def commands(props: Any) -> list[str]:
    """Give the names of the `command` properties that ask for anything. Clients send one with only nulls in it."""
    found = props_at(props, "command").items()
    return [name for name, value in found if not isinstance(value, dict) or any(v is not None for v in value.values())]
