"""Putting the true values back into an edit or an answer that was made from what a reviewer was shown."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from .verdicts import holds_edited_arguments

# A mask that was damaged in the editing must not reach a tool either.
_LIKE_A_MASK = re.compile(r"\[\s*masked\s+\S|masked\s*[0-9a-f]{8}\s*\]", re.IGNORECASE)


class Source(NamedTuple):
    """This is a value that the reviewer may have started from."""

    true: Any
    shown: Any


class MisplacedMask(ValueError):
    def __init__(self, path: Sequence[str]) -> None:
        super().__init__(path)
        self.path = path


def may_hold_a_mask(json_text: str) -> bool:
    return "masked" in json_text.lower()


def unmasked(value: Any, sources: Sequence[Source], arguments: Source, path: Sequence[str] = ()) -> Any:
    """Give the value with each mask that is where a source has it replaced. Any other raises `MisplacedMask`.

    An answer can hold an edit, which starts from the call's `arguments`.
    """
    if isinstance(value, str):
        return _true_text(value, sources, path)
    if isinstance(value, list):
        return [
            unmasked(entry, _entries_at(position, sources), arguments, [*path, str(position)])
            for position, entry in enumerate(value)
        ]
    if not isinstance(value, dict):
        return value

    restored = {}
    objects = [each for each in sources if isinstance(each.true, dict) and isinstance(each.shown, dict)]
    keys = [Source(*pair) for each in objects for pair in zip(each.true, each.shown, strict=False)]
    for shown_key, child in value.items():
        key = _true_text(shown_key, keys, path)
        under_it = [Source(each.true[key], each.shown.get(shown_key)) for each in objects if key in each.true]
        if holds_edited_arguments([*path, key]):
            under_it.append(arguments)
        restored[key] = unmasked(child, under_it, arguments, [*path, shown_key])
    return restored


def _entries_at(position: int, sources: Sequence[Source]) -> list[Source]:
    lists = [each for each in sources if isinstance(each.true, list) and isinstance(each.shown, list)]
    return [Source(each.true[position], each.shown[position]) for each in lists if position < len(each.true)]


def _true_text(text: str, sources: Sequence[Source], path: Sequence[str]) -> Any:
    if not _LIKE_A_MASK.search(text):
        return text
    for source in sources:
        if text in (source.shown, source.true):
            return source.true
    raise MisplacedMask(path)
