"""The ways, besides `resume`, in which frameworks take an answer from whoever writes the request."""

from typing import Any

from ..limits import Limits
from ..values import as_dict, content_text, parsed, readable

# Paths into `forwardedProps`, in lower case and without underscores, because adapters convert between spellings.
_RESUMING_PROPS = (
    ("resume",),  # Agent Framework
    ("command",),  # both; besides `resume`, LangGraph's can jump past the node that asks
    ("checkpointid",),  # an Agent Framework workflow goes on from there, and so may run a call again
    ("checkpoint",),
    ("config", "configurable", "checkpointid"),
    ("nodename",),  # LangGraph goes on as if that node had finished
)
_MEANS_NOTHING = ("", "__end__")


def resuming_prop(props: Any) -> str | None:
    """The dotted name of a forwarded property that would answer a pause, or get round one."""
    for path in _RESUMING_PROPS:
        found = [("forwardedProps", props)]
        for step in path:
            found = [
                (f"{name}.{key}", child)
                for name, value in found
                for key, child in as_dict(value).items()
                if key.lower().replace("_", "") == step
            ]
        for name, value in found:
            commands = as_dict(value).values() if path == ("command",) and isinstance(value, dict) else [value]
            if any(each is not None for each in commands) and value not in _MEANS_NOTHING:
                return name
    return None


def as_mere_result(content: Any, dialect: str) -> Any:
    """A client tool's result, in a form that the agent cannot take for an approval.

    Agent Framework reads any tool message with an `accepted` key as one, and runs its own tool of that name.
    """
    could_be = dialect in ("", "standard") or dialect.startswith("agent-framework")
    text = content_text(content)
    answer = parsed(text)
    # What is too deep for the console to read, the agent may still read.
    unread = answer is text and text.lstrip().startswith("{") and text.count("{") + text.count("[") > Limits.json_depth
    return readable({"result": answer}) if could_be and (unread or "accepted" in as_dict(answer)) else content
