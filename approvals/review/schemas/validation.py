"""Checking an answer against the JSON Schema that an agent sent."""

from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import SchemaError
from jsonschema.validators import validator_for
from referencing.exceptions import Unresolvable

from approvals.core.values import as_dict, dumps, walk

from .bounded import TooSlow, first_errors
from .messages import Problem, described

# A single step of one of these can take long.
_SLOW_KEYWORDS = frozenset({"pattern", "patternProperties", "unevaluatedItems", "unevaluatedProperties", "uniqueItems"})
_MOST_PARTS = 500
_LONGEST_VALUE = 10_000


def _may_be_slow(schema: Any, value: Any) -> bool:
    """Say whether counting the steps is not enough. A `$schema` inside the schema would end the counting."""
    root, *inner = parts = list(islice(walk(schema), _MOST_PARTS + 1))
    keywords = {key for part in inner for key in as_dict(part)}
    is_large = len(parts) > _MOST_PARTS or len(dumps(value)) > _LONGEST_VALUE
    return is_large or "$schema" in keywords or not _SLOW_KEYWORDS.isdisjoint([*keywords, *as_dict(root)])


def problems(schema: Any, value: Any, *, steps: int | None = None) -> list[Problem]:
    """Say what is wrong with the value. With `steps`, it raises `TooSlow` rather than take more than that many."""
    if steps is not None and _may_be_slow(schema, value):
        raise TooSlow
    try:
        draft = validator_for(schema, default=Draft202012Validator)
        draft.check_schema(schema)
        errors = first_errors(draft, schema, value, count=20, steps=steps)
        return [problem for error in errors for problem in described(error)]
    except TooSlow:
        raise
    except Unresolvable as error:
        cause = f"it refers to {error.ref}, which the console does not fetch"
    except SchemaError as error:
        cause = f"it is not valid JSON Schema ({error.message[:200]})"
    except RecursionError:
        cause = "it refers to itself without end"
    except Exception as error:  # The schema is the agent's, and the library trusts schemas.
        cause = f"checking it failed with {type(error).__name__}"
    return [unusable(cause)]


def unusable(cause: str) -> Problem:
    return [], f"The answer cannot be checked against the agent's schema: {cause}."
