"""Cutting a long JSON text into pieces that other texts of its thread are likely to share, and joining them again.

Every request and snapshot repeats the whole history. A long string is a piece of its own, so that it is shared even
when the ids around it change. What is left, the outline, is cut where its content says, so that an addition or an edit
moves no other cut. The text is never parsed, which is why it comes back exactly.
"""

import json
import re
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain

WORTH_PACKING = 4096  # characters

_GAP = "\0"  # where a string was taken out; no stored text holds this character
_LONG_STRING = re.compile(r'"(?<!\\")(?=(?:[^"\\]|\\.){256})((?:[^"\\]++|\\.)++)')  # up to its closing quote
# A cut can only come after one of these, which is about one message. The bounds hold for text with other braces.
_UP_TO_A_BRACE = re.compile(r".{1,32}[^}]{0,1024}", re.DOTALL)
_SHORTEST_PIECE, _LONGEST_PIECE = 512, 8192
_CUT_ONE_IN = 12


@dataclass(frozen=True)
class Packed:
    """Each entry is a piece's text, or the number under which the thread has stored it."""

    outline: list[str | int]
    strings: list[str | int]

    @classmethod
    def of(cls, text: str) -> "Packed":
        parts = _LONG_STRING.split(text)
        return cls([*_cut(_GAP.join(parts[::2]))], [*parts[1::2]])

    @property
    def texts(self) -> list[str]:
        return [each for each in dict.fromkeys(self.strings + self.outline) if isinstance(each, str)]

    @property
    def numbers(self) -> set[int]:
        return {each for each in self.strings + self.outline if isinstance(each, int)}

    def numbered(self, numbers: Mapping[str, int]) -> "Packed":
        """With these pieces given by number."""
        outline, strings = (
            [numbers.get(each, each) if isinstance(each, str) else each for each in entries]
            for entries in (self.outline, self.strings)
        )
        return Packed(outline, strings)

    def text(self, pieces: Mapping[int, str]) -> str:
        outline, strings = (
            [each if isinstance(each, str) else pieces[each] for each in entries]
            for entries in (self.outline, self.strings)
        )
        first, *rest = "".join(outline).split(_GAP)
        filled = (('"', string, after) for string, after in zip(strings, rest, strict=True))
        return first + "".join(chain.from_iterable(filled))

    def to_bytes(self) -> bytes:
        """Each number is written as its distance from the one before, since those repeat and so compress well."""
        return compress(json.dumps([_as_distances(self.outline), _as_distances(self.strings)]))

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Packed":
        return cls(*map(_from_distances, json.loads(decompress(stored))))


def compress(text: str) -> bytes:
    return zlib.compress(text.encode(), level=1)  # the quickest, because the thread is locked meanwhile


def decompress(stored: bytes) -> str:
    return zlib.decompress(stored).decode()


def _cut(outline: str) -> Iterator[str]:
    start = 0
    for part in _UP_TO_A_BRACE.finditer(outline):
        length = part.end() - start
        if length >= _LONGEST_PIECE or (length >= _SHORTEST_PIECE and zlib.crc32(part[0].encode()) % _CUT_ONE_IN == 0):
            yield outline[start : part.end()]
            start = part.end()
    yield outline[start:]


def _as_distances(entries: list[str | int]) -> list[str | int]:
    written, last = entries.copy(), 0
    for position, entry in enumerate(entries):
        if isinstance(entry, int):
            written[position], last = entry - last, entry
    return written


def _from_distances(written: list[str | int]) -> list[str | int]:
    entries, last = written.copy(), 0
    for position, entry in enumerate(written):
        if isinstance(entry, int):
            entries[position] = last = last + entry
    return entries
