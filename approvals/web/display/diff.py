"""What differs between two JSON values in their exact form."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from itertools import groupby
from operator import itemgetter
from typing import Any

from . import lossless_json
from .lossless_json import Number, Object

ABSENT: Any = object()
_CONTEXT = 3
_MOST_COMPARISONS = 4_000_000  # Matching can take quadratic time.
_LIKE_A_CODE = re.compile(".{14,100}")  # One digit of an account or a key is easily missed.
_NEARLY_THE_SAME = 0.8
_LONG_TEXT = 40  # In a shorter text, the change is plain to see.


@dataclass(frozen=True)
class Line:
    kind: str  # A line is same, removed, added or skipped.
    text: str
    parts: list[tuple[str, bool]] | None = None  # These are its text in pieces, each with whether it changed.


@dataclass(frozen=True)
class Change:
    path: str
    lines: list[Line]


def changes(before: Any, after: Any, path: str = "") -> Iterator[Change]:
    if isinstance(before, Object) and isinstance(after, Object):
        old = dict(before.pairs)
        new = dict(after.pairs)
        for key in old | new:
            yield from changes(old.get(key, ABSENT), new.get(key, ABSENT), f"{path}.{key}" if path else key)
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for position, (old_entry, new_entry) in enumerate(zip(before, after, strict=True), 1):
            yield from changes(old_entry, new_entry, f"{path} #{position}".lstrip())
    elif not _same(before, after):
        texts = [side for side in (before, after) if side is not ABSENT]
        prose = all(isinstance(side, str) for side in texts) and any("\n" in side for side in texts)
        yield Change(path, list(_compared(_lines(before, prose), _lines(after, prose))))


def _same(before: Any, after: Any) -> bool:
    if isinstance(before, Number) and isinstance(after, Number):
        try:
            return before == after or Decimal(before.literal) == Decimal(after.literal)
        except InvalidOperation:
            return False
    return bool(before == after)


def _lines(value: Any, prose: bool) -> list[str]:
    if value is ABSENT:
        return []
    return (value if prose else lossless_json.written(value)).split("\n")


def _compared(old: list[str], new: list[str]) -> Iterator[Line]:
    steps: list[Any] = [("replace", 0, len(old), 0, len(new))]
    if len(old) * len(new) <= _MOST_COMPARISONS:
        steps = difflib.SequenceMatcher(None, old, new).get_opcodes()
    for step, old_start, old_end, new_start, new_end in steps:
        if step != "equal":
            yield from _replaced(old[old_start:old_end], new[new_start:new_end])
            continue
        same = [Line("same", text) for text in old[old_start:old_end]]
        if (skipped := len(same) - 2 * _CONTEXT) > 1:
            same[_CONTEXT:-_CONTEXT] = [Line("skipped", f"{skipped:,} unchanged lines")]
        yield from same


def _replaced(old: list[str], new: list[str]) -> Iterator[Line]:
    """Where a long text is mostly the same, the words that changed are marked, and in a code the characters."""
    before, after = (re.findall(r"\n|[^\S\n]+|\S+", "\n".join(side)) for side in (old, new))
    is_long = max(sum(map(len, side)) for side in (old, new)) > _LONG_TEXT
    if is_long and 0 < len(before) * len(after) <= _MOST_COMPARISONS:
        blocks = difflib.SequenceMatcher(str.isspace, before, after).get_matching_blocks()
        kept = [word for block in blocks for word in before[block.a : block.a + block.size] if word.strip()]
        if 3 * len(kept) >= min(sum(not word.isspace() for word in side) for side in (before, after)):
            yield from _marked("removed", before, {block.a + at for block in blocks for at in range(block.size)})
            yield from _marked("added", after, {block.b + at for block in blocks for at in range(block.size)})
            return
    if len(old) == len(new) == 1 and _LIKE_A_CODE.fullmatch(old[0]) and _LIKE_A_CODE.fullmatch(new[0]):
        matcher = difflib.SequenceMatcher(None, old[0], new[0], autojunk=False)
        if matcher.ratio() > _NEARLY_THE_SAME:
            blocks = matcher.get_matching_blocks()
            yield from _marked("removed", list(old[0]), {each.a + at for each in blocks for at in range(each.size)})
            yield from _marked("added", list(new[0]), {each.b + at for each in blocks for at in range(each.size)})
            return
    yield from (Line("removed", text) for text in old)
    yield from (Line("added", text) for text in new)


def _marked(kind: str, words: list[str], kept: set[int]) -> Iterator[Line]:
    lines: list[list[tuple[str, bool]]] = [[]]
    for position, word in enumerate(words):
        if word == "\n":
            lines.append([])
        else:
            lines[-1].append((word, position not in kept))
    for line in lines:
        parts = [("".join(word for word, _ in run), changed) for changed, run in groupby(line, itemgetter(1))]
        yield Line(kind, "".join(word for word, _ in line), parts)
