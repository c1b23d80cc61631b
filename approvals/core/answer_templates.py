"""Answer templates: the JSON that an agent's author wants for a yes and for a no."""

import re
from typing import Any

from .items import Answer
from .values import Json, as_json_text, same, walk

NAMES = ("approve", "reject", "edit")
PLACEHOLDERS = ("call_id", "tool", "arguments", "reason")
_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")


def problem(templates: Any) -> str:
    """Say why these cannot be an agent's `answer_templates`, or nothing."""
    if not isinstance(templates, dict) or any(templates.get(name) is None for name in ("approve", "reject")):
        return 'Give an object with the JSON for "approve" and for "reject".'
    if unknown := templates.keys() - set(NAMES):
        return f"Unknown template {min(unknown)!r}. The names are {', '.join(NAMES)}."
    if unknown := _used(templates) - set(PLACEHOLDERS):
        return f"Unknown placeholder {min(unknown)!r}. The placeholders are {', '.join(PLACEHOLDERS)}."
    if same(templates["approve"], templates["reject"]):
        return "The approve and reject templates are the same, so the agent could not tell them apart."
    if "edit" in templates and "arguments" not in _used(templates["edit"]):
        return "The edit template must use {{arguments}}, or the edit would never reach the agent."
    return ""


def _used(template: Any) -> set[str]:
    return {name for text in walk(template) if isinstance(text, str) for name in _PLACEHOLDER.findall(text)}


def fill(templates: Json, answer: Answer) -> Any:
    item = answer.item
    decision = answer.decision
    if decision.refuses:
        name = "reject"
    elif decision.edited_arguments is None:
        name = "approve"
    else:
        name = "edit"
    values = {"call_id": item.call_id, "tool": item.tool, "arguments": answer.arguments, "reason": decision.reason}
    return _filled(templates[name], values)


def _filled(template: Any, values: Json) -> Any:
    if isinstance(template, dict):
        return {key: _filled(child, values) for key, child in template.items()}
    if isinstance(template, list):
        return [_filled(child, values) for child in template]
    if not isinstance(template, str):
        return template
    if whole := _PLACEHOLDER.fullmatch(template):  # Alone in its string, a placeholder keeps its value's type.
        return values[whole[1]]
    return _PLACEHOLDER.sub(lambda match: as_json_text(values[match[1]]), template)
