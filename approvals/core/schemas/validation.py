"""Checking an answer against the JSON Schema that an agent sent."""

from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import SchemaError, ValidationError
from jsonschema.validators import validator_for
from referencing.exceptions import Unresolvable

from ..values import walk
from .bounded import TooSlow, first_errors

# Where in the value, and what is wrong there.
Problem = tuple[list[str | int], str]

# A single step of one of these can take long.
_SLOW_KEYWORDS = frozenset({"pattern", "patternProperties", "unevaluatedItems", "unevaluatedProperties", "uniqueItems"})
_MOST_PARTS, _MOST_STEPS = 500, 5000


def _is_small(value: Any) -> bool:
    return len(list(islice(walk(value), _MOST_PARTS + 1))) <= _MOST_PARTS


def problems(schema: Any, value: Any, *, quickly: bool = False) -> list[Problem]:
    """What is wrong with the value. With `quickly`, it raises `TooSlow` rather than take more than a moment."""
    if quickly and not (_is_small(schema) and _is_small(value)):
        raise TooSlow
    if quickly and any(isinstance(part, dict) and _SLOW_KEYWORDS & part.keys() for part in walk(schema)):
        raise TooSlow
    try:
        draft = validator_for(schema, default=Draft202012Validator)
        draft.check_schema(schema)
        errors = first_errors(draft, schema, value, count=20, steps=_MOST_STEPS if quickly else None)
        return [_located(error) for error in errors]
    except TooSlow:
        raise
    except Unresolvable as error:
        cause = f"it refers to {error.ref}, which the console does not fetch"
    except SchemaError as error:
        cause = f"it is not valid JSON Schema ({error.message[:200]})"
    except RecursionError:
        cause = "it refers to itself without end"
    except Exception as error:  # the schema is the agent's, and the library trusts schemas
        cause = f"checking it failed with {type(error).__name__}"
    return [unusable(cause)]


def unusable(cause: str) -> Problem:
    return [], f"The answer cannot be checked against the agent's schema: {cause}."


def _located(error: ValidationError) -> Problem:
    path = list(error.absolute_path)
    if error.validator == "required" and isinstance(error.validator_value, list):
        for name in error.validator_value:
            if error.message.startswith(repr(name)):
                return [*path, name], "This is required."
    return path, error.message[:300]
