"""Finding a thread's secrets wherever they are repeated, in any usual spelling."""

import html
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from urllib.parse import quote, quote_plus

import ahocorasick

from .values import storable

SHORTEST = 12  # A shorter value would match ordinary words and numbers.
_SHORTEST_AT_THE_END = 6
_WITH_A_SCHEME = re.compile(r"(?:bearer|basic|token) +(\S+)", re.IGNORECASE)
_NEEDS_NO_ESCAPES = re.compile(r"[A-Za-z0-9_.-]+")
_ESCAPED_BY_GO = re.compile("[<>&]")
_AFTER_A_CUT = re.compile(r'"?(?:[.…]| \(|\Z)')  # An excerpt ends like this in a finding or an error.


class KnownValues:
    def __init__(self, values: Iterable[str]) -> None:
        self._values = {spelling: value for value in values for spelling in _spellings(value)}
        self._lengths: dict[str, set[int]] = defaultdict(set)  # These are by the way that spellings begin.
        for spelling in self._values:
            self._lengths[spelling[:SHORTEST]].add(len(spelling))

    def __bool__(self) -> bool:
        return bool(self._values)

    def may_be_in(self, json_text: str) -> bool:
        return bool(self) and ("\\" in json_text or any(self._beginnings.iter(json_text)))

    def replaced(self, text: str, mask_of: Callable[[str], str], *, may_be_cut: bool = False) -> str:
        """Put a mask in the place of each. In text that `may_be_cut`, the start of one is masked at a cut too."""
        if not self:
            return text
        pieces = []
        done = 0
        for start, end in self._spans(text, may_be_cut):
            if end > done:
                spelling = text[start:end]
                pieces += [text[done:start], mask_of(self._values.get(spelling, spelling))]
                done = end
        return "".join([*pieces, text[done:]])

    def _spans(self, text: str, may_be_cut: bool) -> Iterator[tuple[int, int]]:
        compared_until: dict[str, int] = {}  # A secret that repeats itself begins again at each step.
        for last, beginning in self._beginnings.iter(text):
            start = last + 1 - SHORTEST
            if last < compared_until.get(beginning, 0):
                continue
            ends = [start + length for length in self._lengths[beginning]]
            if whole := [end for end in ends if end <= len(text) and text[start:end] in self._values]:
                compared_until[beginning] = max(whole)
                yield start, max(whole)
            elif may_be_cut:
                end = compared_until[beginning] = self._end_of_agreement(text, start, beginning)
                if _AFTER_A_CUT.match(text, end):
                    yield start, end
        if may_be_cut:
            for length in range(SHORTEST - 1, _SHORTEST_AT_THE_END - 1, -1):
                if text[-length:] in self._short_beginnings:
                    yield max(len(text) - length, 0), len(text)

    def _end_of_agreement(self, text: str, start: int, beginning: str) -> int:
        end = start + SHORTEST
        for spelling in self._values:
            if spelling.startswith(beginning) and text.startswith(spelling[: end - start], start):
                while end < len(text) and spelling.startswith(text[end], end - start):
                    end += 1
        return end

    @cached_property
    def _beginnings(self) -> ahocorasick.Automaton:
        """This finds them all in one pass, however many there are."""
        automaton = ahocorasick.Automaton()
        for beginning in self._lengths:
            automaton.add_word(beginning, beginning)
        automaton.make_automaton()
        return automaton

    @cached_property
    def _short_beginnings(self) -> set[str]:
        return {beginning[:length] for beginning in self._lengths for length in range(_SHORTEST_AT_THE_END, SHORTEST)}


def _spellings(value: str) -> set[str]:
    plain = {value, value.strip()}
    if with_a_scheme := _WITH_A_SCHEME.fullmatch(value.strip()):
        plain.add(with_a_scheme[1])
    spellings = {text for text in plain if len(text) >= SHORTEST and len(text.strip()) >= SHORTEST}
    for text in [each for each in spellings if not _NEEDS_NO_ESCAPES.fullmatch(each)]:
        in_json = {_in_json(text), _in_json(text).replace("/", "\\/"), json.dumps(text, ensure_ascii=False)[1:-1]}
        in_json.add(_ESCAPED_BY_GO.sub(lambda found: f"\\u{ord(found[0]):04x}", _in_json(text)))
        spellings |= in_json | {json.dumps(each, ensure_ascii=False)[1:-1] for each in in_json}
        spellings |= {repr(text)[1:-1], html.escape(text), storable(text)}
        spellings |= {quote(storable(text)), quote(storable(text), safe=""), quote_plus(storable(text))}
    return spellings


def _in_json(text: str) -> str:
    return json.dumps(text)[1:-1]
