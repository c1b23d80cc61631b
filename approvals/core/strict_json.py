"""Reading JSON that a person or a script wrote. Where that would take a guess, it is refused with the cause."""

import json
import math
from decimal import Decimal
from typing import Any, NoReturn

from .limits import LimitExceeded, Limits
from .values import Json, check_depth

_FLOAT_DIGITS = 17
_HINTS = {
    **dict.fromkeys("\u201c\u201d\u2018\u2019\u201e'", 'Use straight double quotes (").'),
    **dict.fromkeys("\u00a0\u202f\u200b", "There is a non-breaking or invisible space here."),
    **dict.fromkeys("}]", "Remove the comma before the closing bracket."),
    **dict.fromkeys("TFN", "Write true, false and null in lower case."),
    **dict.fromkeys("/#", "JSON has no comments."),
    "`": "Remove the ``` lines around it.",
}


class _Decoder(json.JSONDecoder):
    def __init__(self) -> None:
        super().__init__(object_pairs_hook=_object, parse_float=_float, parse_constant=_constant)

    def decode(self, s: str, *_: Any) -> Any:
        return super().decode(s.strip("\ufeff\u200b\u00a0\x1a \t\r\n"))  # Editors and pasting leave these around it.


def read_json(source: str | bytes, max_depth: int = Limits.json_depth) -> Any:
    """This raises `ValueError`, with a message for whoever wrote it."""
    try:
        value = json.loads(source.strip("\ufeff") if isinstance(source, str) else source, cls=_Decoder)
    except UnicodeDecodeError as error:
        raise ValueError(f"Not valid JSON: byte {error.start} is not {error.encoding.upper()}.") from None
    except json.JSONDecodeError as error:
        hint = _HINTS.get(error.doc[error.pos : error.pos + 1], "")
        where = f"line {error.lineno}, column {error.colno}"
        raise ValueError(f"Not valid JSON: {error.msg.removesuffix(' at')} at {where}. {hint}".strip()) from None
    except RecursionError:
        raise LimitExceeded(f"JSON is nested more than {max_depth} levels deep") from None
    check_depth(value, max_depth)
    return value


def _object(pairs: list[tuple[str, Any]]) -> Json:
    result: Json = {}
    for key, value in pairs:
        if key in result:
            raise ValueError(f"The key {json.dumps(key[:100])} appears twice in one object.")
        result[key] = value
    return result


def _float(literal: str) -> float:
    number = float(literal)
    digits = literal.lower().partition("e")[0].replace(".", "").strip("-0")
    lost = not math.isfinite(number) or (digits and not number)
    # Other languages print a float with a noisy last digit. That is harmless unless it changes the whole part.
    exacting = len(digits) > _FLOAT_DIGITS or abs(number) >= 2**53
    if lost or (exacting and Decimal(literal) != Decimal(repr(number))):
        raise ValueError(f"The number {literal[:40]} cannot be kept exactly. Shorten it, or write it as text.")
    return number


def _constant(literal: str) -> NoReturn:
    raise ValueError(f"{literal} is not a JSON number.")
