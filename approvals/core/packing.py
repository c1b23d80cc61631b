"""Cutting a long JSON text into pieces that other texts of its thread are likely to share, and joining them again.

Every request and snapshot repeats the whole history. A text is taken apart into three:

- Each long string is a piece of its own.
- The ids are listed apart, because some agents change them all in every snapshot. The request that follows such a
  snapshot then shares the list with it, however differently the two are spaced.
- What is left is the outline.

The list and the outline are cut where their content says, so that an addition or an edit moves no other cut. The text
is never parsed, which is why it comes back exactly.
"""

import json
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain

WORTH_PACKING = 1024  # A text of fewer characters is stored as it is.
WORTH_CUTTING = 4096  # A shorter text is only compressed, since finding its pieces takes queries.

_GAP = "\0"  # It marks where a string was taken out. No stored text holds this character.
_LONG_STRING = r'(?=(?:[^"\\]|\\.){256})((?:[^"\\]++|\\.)++)'  # It matches 256 characters or more.
_ID = r'(?=[\w-]{0,63}\d)([\w-]{16,64}+)(?=")'  # 16 to 64 letters, digits, - or _, one of them a digit
_TAKEN_OUT = re.compile(rf'"(?<!\\")(?:{_LONG_STRING}|{_ID})', re.ASCII)  # A match stops before its closing quote.
_MOST_SEARCHED = 6_000_000  # This many characters bound the time under the lock. Later strings stay in the outline.
# An outline is only cut after one of these, which is about one message. The bounds hold for text with other braces.
_UP_TO_A_BRACE = re.compile(r".{1,32}[^}]{0,1024}", re.DOTALL)
_SHORTEST_PIECE = 512
_LONGEST_PIECE = 8192
_CUT_ONE_IN = 12

Entries = list[str | int]  # Each is a piece's text, or the number under which the thread has stored it.


@dataclass(frozen=True)
class Packed:
    """The list of ids has an entry for each gap in the outline. An empty entry stands for the next long string."""

    outline: Entries
    strings: Entries
    ids: Entries

    @classmethod
    def of(cls, text: str) -> "Packed":
        parts = _TAKEN_OUT.split(text[:_MOST_SEARCHED])
        outline = _UP_TO_A_BRACE.findall(_GAP.join(parts[::3]) + text[_MOST_SEARCHED:])
        ids = [(each or "") + _GAP for each in parts[2::3]]
        return cls([*_cut(outline)], [*filter(None, parts[1::3])], [*_cut(ids)])

    @classmethod
    def whole(cls, text: str) -> "Packed":
        """Leave the text uncut, so that it is only compressed when it is stored."""
        return cls([text], [], [])

    @property
    def _lists(self) -> tuple[Entries, Entries, Entries]:
        return self.outline, self.strings, self.ids

    @property
    def texts(self) -> list[str]:
        """Give those worth sharing: not the last of the ids, which the next message changes, nor a short end."""
        outline = [each for each in self.outline if isinstance(each, str) and len(each) >= _SHORTEST_PIECE]
        return [each for each in dict.fromkeys(self.strings + self.ids[:-1] + outline) if isinstance(each, str)]

    @property
    def numbers(self) -> set[int]:
        return {each for each in chain(*self._lists) if isinstance(each, int)}

    def numbered(self, numbers: Mapping[str, int]) -> "Packed":
        """Give a copy in which these pieces are given by number."""
        return Packed(
            *(
                [numbers.get(each, each) if isinstance(each, str) else each for each in entries]
                for entries in self._lists
            )
        )

    def text(self, pieces: Mapping[int, str]) -> str:
        outline, strings, ids = (
            (each if isinstance(each, str) else pieces[each] for each in entries) for entries in self._lists
        )
        first, *rest = "".join(outline).split(_GAP)
        taken_out = (each or next(strings) for each in "".join(ids).split(_GAP))
        filled = (('"', next(taken_out), after) for after in rest)
        return first + "".join(chain.from_iterable(filled))

    def to_bytes(self) -> bytes:
        """Each number is written as its distance from the one before, since those repeat and so compress well."""
        return compress(json.dumps([_as_distances(entries) for entries in self._lists]))

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Packed":
        return cls(*map(_from_distances, json.loads(decompress(stored))))


def compress(text: str) -> bytes:
    return zlib.compress(text.encode(), level=1)  # This level is the quickest, because the thread is locked meanwhile.


def decompress(stored: bytes) -> str:
    return zlib.decompress(stored).decode()


def _cut(parts: Iterable[str]) -> Iterator[str]:
    piece = ""
    for part in parts:
        piece += part
        may_end_here = len(piece) >= _SHORTEST_PIECE and zlib.crc32(part.encode()) % _CUT_ONE_IN == 0
        if may_end_here or len(piece) >= _LONGEST_PIECE:
            yield piece
            piece = ""
    if piece:
        yield piece


def _as_distances(entries: Entries) -> Entries:
    written = entries.copy()
    last = 0
    for position, entry in enumerate(entries):
        if isinstance(entry, int):
            written[position] = entry - last
            last = entry
    return written


def _from_distances(written: Entries) -> Entries:
    entries = written.copy()
    last = 0
    for position, entry in enumerate(written):
        if isinstance(entry, int):
            entries[position] = last = last + entry
    return entries
