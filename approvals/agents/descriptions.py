"""Checking an agent's `tools` setting, which describes its tools."""

import re
from collections.abc import Iterator
from dataclasses import fields
from itertools import islice
from typing import Any

from approvals.common.errors import ApplicationError, raise_all
from approvals.core.limits import LONGEST_LIST
from approvals.core.tools import PLACEHOLDER, Description, Format
from approvals.core.values import Json, dumps, storable

LONGEST = {"title": 200, "caution": 500}
MOST_PATHS = 50
_LONGEST_NAME = 200
_LONGEST_LINK = 2000
_LONGEST_SETTING = 200_000
_LISTS = ("subject", "mask", "unmask")
_FIELDS = [field.name for field in fields(Description)]
# The host is written out and followed by a slash or a question mark, so no value can become a part of it.
_LINK = re.compile(r"https?://[^\s{}/\\?#@]+(?:[/?#][^\s\\]*)?", re.IGNORECASE)
HOW_TO_NAME = "Name an argument by its keys, as in customer.iban. A list needs no brackets and no position."

_Problem = tuple[str, str]  # It has the dotted path of the fault, and what is wrong there.


def checked_tools(tools: Any) -> Json:
    """Give the setting as it is to be stored. It raises `ApplicationError`, with each field that is wrong."""
    if not isinstance(tools, dict):
        raise ApplicationError("invalid", "Give an object, with a description for each tool's name.", "tools")
    if len(tools) > LONGEST_LIST or len(dumps(tools)) > _LONGEST_SETTING:
        detail = f"Describe at most {LONGEST_LIST} tools, in at most {_LONGEST_SETTING:,} characters."
        raise ApplicationError("max_length", detail, "tools")
    tidied = {name.strip(): _tidied(each) for name, each in tools.items()}
    if len(tidied) < len(tools):
        raise ApplicationError("invalid", "Two of these names differ only in the spaces around them.", "tools")
    problems = (
        ApplicationError("invalid", message, storable(f"tools.{name[:_LONGEST_NAME]}.{path}").rstrip("."))
        for name, each in tidied.items()
        for path, message in _problems(name, each)
    )
    raise_all(list(islice(problems, 50)))
    return {name: each for name, each in tidied.items() if each}


def _tidied(description: Any) -> Any:
    if not isinstance(description, dict):
        return description
    tidied = {}
    for name, given in description.items():
        value = _trimmed(given)
        if name in _LISTS and value and isinstance(value, str):
            value = [value]
        if value not in (None, "", [], {}) or name not in _FIELDS:
            tidied[name] = value
    return tidied


def _trimmed(value: Any) -> Any:
    if isinstance(value, list):
        return [_trimmed(each) for each in value]
    if isinstance(value, dict):
        return {_trimmed(key): _trimmed(each) for key, each in value.items()}
    if not isinstance(value, str):
        return value
    text = " ".join(value.replace("\u200b", "").replace("\ufeff", "").split())
    return PLACEHOLDER.sub(lambda placeholder: f"{{{placeholder[1].strip()}}}", text)


def _problems(tool: str, description: Any) -> Iterator[_Problem]:
    if not tool or len(tool) > _LONGEST_NAME or "*" in tool:
        yield "", f"Give the tool's exact name, of at most {_LONGEST_NAME} characters."
    if not isinstance(description, dict):
        yield "", f"Give an object, with any of: {', '.join(_FIELDS)}."
        return
    for name, value in description.items():
        if name in LONGEST:
            yield from _in_text(name, value)
        elif name in _LISTS:
            yield from _in_paths(name, value)
        elif name == "show":
            yield from _in_show(value)
        else:
            yield name[:_LONGEST_NAME], f"Unknown field. The fields are: {', '.join(_FIELDS)}."
    masked, unmasked = description.get("mask"), description.get("unmask")
    if isinstance(masked, list) and isinstance(unmasked, list) and any(each in masked for each in unmasked):
        yield "unmask", "An argument cannot be both masked and unmasked."


def _in_text(name: str, text: Any) -> Iterator[_Problem]:
    if not isinstance(text, str) or len(text) > LONGEST[name]:
        yield name, f"Give text of at most {LONGEST[name]} characters."
    elif name == "title":
        yield from _in_template(name, text)


def _in_template(place: str, template: str) -> Iterator[_Problem]:
    if re.search("[{}]", PLACEHOLDER.sub("", template)):
        yield place, "Put each argument in one pair of braces, as in {order}."
    yield from _in_paths(place, PLACEHOLDER.findall(template))


def _in_paths(place: str, paths: Any) -> Iterator[_Problem]:
    if not isinstance(paths, list) or not all(isinstance(path, str) for path in paths):
        yield place, "Give a list of arguments' names."
    elif len(paths) > MOST_PATHS:
        yield place, f"Name at most {MOST_PATHS} arguments."
    elif not all(map(is_a_path, paths)):
        yield place, HOW_TO_NAME


def is_a_path(path: str) -> bool:
    is_another_notation = re.search(r"[][*,{}]|\A(\$?\.|/)|\.\d*(\.|\Z)", path)
    return 0 < len(path) <= _LONGEST_NAME and path.isprintable() and not is_another_notation


def _in_show(formats: Any) -> Iterator[_Problem]:
    if not isinstance(formats, dict):
        yield "show", "Give an object that says, for each argument, how it is shown."
        return
    yield from _in_paths("show", list(formats))
    for path, how in formats.items():
        place = f"show.{path[:_LONGEST_NAME]}"
        if how in list(Format):
            continue
        if not isinstance(how, str) or "://" not in how:
            yield place, f"Use {', '.join(Format)}, or a link such as https://shop.example.com/orders/{{order}}."
        elif len(how) > _LONGEST_LINK or not _LINK.fullmatch(PLACEHOLDER.sub("{}", how)):
            yield place, "A link begins with https:// and a fixed host. Arguments can stand only after the next slash."
        else:
            yield from _in_template(place, how)
