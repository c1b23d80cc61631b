"""What is wrong with a value, in plain words and with the limit that it missed."""

from collections import defaultdict
from collections.abc import Iterator

from jsonschema.exceptions import ValidationError

from approvals.core.values import as_dict, readable

# Where in the value, and what is wrong there.
Problem = tuple[list[str | int], str]

_LIMITS = {
    "minimum": "Enter {} or more.",
    "maximum": "Enter {} or less.",
    "exclusiveMinimum": "Enter more than {}.",
    "exclusiveMaximum": "Enter less than {}.",
    "multipleOf": "Enter a multiple of {}.",
    "minLength": "Enter at least {} character{s}.",
    "maxLength": "Enter at most {} character{s}.",
    "minItems": "Give at least {} of these.",
    "maxItems": "Give at most {} of these.",
    "minProperties": "Fill in at least {} field{s}.",
    "maxProperties": "Fill in at most {} field{s}.",
    "const": "This must be {}.",
    "uniqueItems": "No two entries may be the same.",
    "anyOf": "This fits none of the forms that the agent accepts.",
    "oneOf": "This must fit exactly one of the forms that the agent accepts.",
    "not": "The agent does not accept this value.",
}
_TYPES = {
    "string": "text",
    "number": "a number",
    "integer": "a whole number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a JSON object",
    "null": "null",
}


def described(error: ValidationError) -> Iterator[Problem]:
    path = list(error.absolute_path)
    if meant := _errors_of_the_meant_branch(error):
        for each in meant:
            yield from described(each)
    elif error.validator == "required" and isinstance(error.validator_value, list):
        names = [name for name in error.validator_value if error.message.startswith(repr(name))]
        yield [*path, *names[:1]], "This is required."
    else:
        yield path, _in_words(error)[:300]


def _errors_of_the_meant_branch(error: ValidationError) -> list[ValidationError]:
    """Where only one alternative has the value's type, as in "this or null", its errors say the most."""
    branches = defaultdict(list)
    for each in error.context or ():
        branches[each.relative_schema_path[0] if each.relative_schema_path else None].append(each)
    fitting = [
        errors for errors in branches.values() if not any(each.validator == "type" and not each.path for each in errors)
    ]
    if len(fitting) == 1:
        return fitting[0][:20]
    return []


def _in_words(error: ValidationError) -> str:
    limit = error.validator_value
    match error.validator:
        case "type":
            if isinstance(limit, list):
                names = limit
            else:
                names = [limit]
            return f"This must be {' or '.join(_TYPES.get(str(name), str(name)) for name in names)}."
        case "enum" if isinstance(limit, list):
            return f"Choose one of {', '.join(map(readable, limit))}."
        case "pattern":
            examples = as_dict(error.schema).get("examples")
            if isinstance(examples, list) and examples:
                example = f", such as {readable(examples[0])}"
            else:
                example = ""
            return f"This is not in the form that the agent expects{example}."
        case str(keyword) if keyword in _LIMITS:
            return _LIMITS[keyword].format(readable(limit), s="s" * (limit != 1))
    return error.message
