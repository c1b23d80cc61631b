"""Finding secrets, and putting masks in their place. What is stored and what is sent stay true.

A value is a secret because of the key that it stands under, in a call's arguments, its result or an answer. That is its
own place. Its thread then knows it, and masks it elsewhere too: a long one wherever it appears, and a short one where
JSON is quoted with the same key and value.
"""

import hmac
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from .known_values import KnownValues
from .scanning import Kind, Path, Scalar, scalars
from .tools import Description
from .values import Json, digest, parsed, readable

MASK = re.compile(r"\[masked [0-9a-f]{8}\]")
_DEEPEST_QUOTING = 5  # JSON is looked for in text inside JSON, this many times over.

_IsSecret = Callable[[Scalar], bool]


class Secret(NamedTuple):
    tool: str
    path: Path
    value: str  # It is empty if only its start has come.


class Place(NamedTuple):
    """This is where secrets may stand: a value, or text that holds one, that belongs to a call of the tool."""

    tool: str
    value: Any
    is_final: bool = False  # Even if it ends inside a secret, no more of that will come.
    may_repeat: str | None = None  # It is a framework's own data, which may hold these arguments and their schema.

    def is_settled_elsewhere(self, scalar: Scalar) -> bool:
        """Whether an argument is a secret is settled in its own place, where `unmask` can name it."""
        if self.may_repeat is None:
            return False
        arguments = scalars(self.may_repeat, is_json=True)
        return "properties" in scalar.path or any(each.value == scalar.value for each in arguments)


class _Masked(NamedTuple):
    text: str
    hides_a_part: bool  # A mask stands in a value that is no secret itself.


class Masks:
    """These are one thread's. Each method gives its value back unchanged if nothing in it is masked."""

    def __init__(self, tools: Json, secrets: Iterable[Secret], key: bytes) -> None:
        """`tools` is the agent's setting, and `key` keeps a fingerprint from being guessed."""
        self._tools = tools
        self._key = key
        self.learnt = frozenset(secrets)
        in_force = [each for each in self.learnt if self.description(each.tool).masks_under(each.path)]
        self._known = KnownValues(sorted({each.value for each in in_force}))
        self._pairs = {(each.path[-1], each.value) for each in in_force}
        self._keys = {key for key, _ in self._pairs}
        self._masked_arguments: dict[tuple[str, str], _Masked] = {}  # A call's arguments stand in several columns.

    @cached_property
    def state(self) -> str:
        """This changes whenever something may be shown differently."""
        return digest([len(self.learnt), self._tools])

    def description(self, tool: str) -> Description:
        return Description.of(self._tools, tool)

    def with_secrets(self, secrets: Iterable[Secret]) -> "Masks":
        return Masks(self._tools, [*self.learnt, *secrets], self._key)

    def secrets_in(self, place: Place) -> Iterator[Secret]:
        description = self.description(place.tool)
        if place.value is None or not description.may_mask_in(text := _as_text(place.value)):
            return
        for scalar in _secret_scalars(text, description.masks, (), 0):
            if MASK.fullmatch(scalar.value) or place.is_settled_elsewhere(scalar):
                continue
            yield Secret(place.tool, scalar.path, "" if scalar.is_cut and not place.is_final else scalar.value)

    def arguments_text(self, text: str, tool: str) -> str:
        return self._in_arguments(text, tool).text

    def arguments(self, value: Any, tool: str) -> Any:
        """Mask arguments, an edit, an answer, or the values that a call would replace."""
        if value is None:
            return None
        return _through_text(value, lambda text: self.arguments_text(text, tool))

    def hides_a_part(self, arguments_text: str, tool: str) -> bool:
        """Say whether a mask in these arguments covers anything but a secret in its own place."""
        return self._in_arguments(arguments_text, tool).hides_a_part

    def result(self, content: Any, tool: str) -> Any:
        if not isinstance(content, str):
            return self.arguments(content, tool)
        description = self.description(tool)
        if not (self._known or description.may_mask_in(content)):
            return content
        return self._in_text(content, description.masks, may_be_cut=True)

    def reported(self, value: Any) -> Any:
        """Mask anything else from an agent. Its text may still be streaming, or be an excerpt."""
        if isinstance(value, str) and self._pairs:
            return self._in_text(value, self._is_known_pair, may_be_cut=True)
        return self.said(value)

    def said(self, value: Any) -> Any:
        """Mask what a person wrote. Only whole secrets count, or a writer could guess one letter by letter."""
        if not (self._pairs and value):
            return value
        if isinstance(value, str):
            return self._in_text(value, self._is_known_pair)
        return _through_text(value, lambda text: self._in_json(text, self._is_known_pair, is_json=True).text)

    def _mask_of(self, value: str) -> str:
        if MASK.fullmatch(value):
            return value
        fingerprint = hmac.digest(self._key, value.encode(errors="surrogatepass"), "sha256").hex()[:8]
        return f"[masked {fingerprint}]"

    def _is_known_pair(self, scalar: Scalar) -> bool:
        if scalar.kind == Kind.KEY or not (scalar.path and scalar.value):
            return False
        return (scalar.path[-1], scalar.value) in self._pairs or (scalar.is_cut and scalar.path[-1] in self._keys)

    def _in_arguments(self, text: str, tool: str) -> _Masked:
        description = self.description(tool)
        if not (description.may_mask_in(text) or self._known.may_be_in(text)):
            return _Masked(text, hides_a_part=False)
        if (text, tool) not in self._masked_arguments:
            self._masked_arguments[text, tool] = self._mask_arguments(text, description)
        return self._masked_arguments[text, tool]

    def _mask_arguments(self, text: str, description: Description) -> _Masked:
        if parsed(text) is not text:
            return self._in_json(text, description.masks, is_json=True)
        masked = self._in_text(text, description.masks, may_be_cut=True)
        return _Masked(masked, hides_a_part=masked != text)

    def _in_text(
        self, text: str, is_secret: _IsSecret, path: Path = (), depth: int = 0, *, may_be_cut: bool = False
    ) -> str:
        text = self._known.replaced(text, self._mask_of, may_be_cut=may_be_cut)
        if "{" not in text or depth > _DEEPEST_QUOTING:
            return text
        return self._in_json(text, is_secret, path, depth, is_json=False).text

    def _in_json(self, text: str, is_secret: _IsSecret, path: Path = (), depth: int = 0, *, is_json: bool) -> _Masked:
        pieces = []
        done = 0
        hides_a_part = False
        for scalar in scalars(text, path, is_json=is_json):
            if is_secret(scalar):
                shown = self._mask_of(scalar.value)
            else:
                shown = self._in_text(scalar.value, is_secret, scalar.path, depth + 1, may_be_cut=scalar.is_cut)
                hides_a_part = hides_a_part or shown != scalar.value
            if shown != scalar.value:
                pieces += [text[done : scalar.start], readable(shown)]
                done = scalar.end
        return _Masked("".join([*pieces, text[done:]]), hides_a_part)


def _secret_scalars(text: str, is_secret: _IsSecret, path: Path, depth: int) -> Iterator[Scalar]:
    for scalar in scalars(text, path, is_json=False):
        if is_secret(scalar):
            yield scalar
        elif "{" in scalar.value and depth < _DEEPEST_QUOTING:
            yield from _secret_scalars(scalar.value, is_secret, scalar.path, depth + 1)


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return readable(value)


def _through_text(value: Any, mask: Callable[[str], str]) -> Any:
    text = readable(value)
    masked = mask(text)
    if masked == text:
        return value
    return json.loads(masked)
