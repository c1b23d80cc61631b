"""Checking an answer against the JSON Schema that an agent sent."""

from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import SchemaError, ValidationError
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from .values import walk

# Where in the value, and what is wrong there.
Problem = tuple[list[str | int], str]

_UNBOUNDED = frozenset(
    {"$ref", "$dynamicRef", "$recursiveRef", "pattern", "patternProperties"}
    | {"unevaluatedItems", "unevaluatedProperties", "uniqueItems"}
)


def is_quick(schema: Any, value: Any) -> bool:
    """Whether the check is sure to be short. References and patterns can take exponential time."""
    parts = list(islice(walk(schema), 501))
    if len(parts) > 500 or any(isinstance(part, dict) and _UNBOUNDED & part.keys() for part in parts):
        return False
    return len(list(islice(walk(value), 501))) <= 500


def problems(schema: Any, value: Any) -> list[Problem]:
    try:
        kind = validator_for(schema, default=Draft202012Validator)
        kind.check_schema(schema)
        validator = kind(schema, registry=Registry())  # an empty registry fetches nothing
        return [_located(error) for error in islice(validator.iter_errors(value), 20)]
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
