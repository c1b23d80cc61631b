"""Telling from an interrupt's schema whether it asks only for a yes or a no, and how those are said."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import jsonpointer
from jsonschema import Draft202012Validator

from approvals.core.values import Json, as_dict, as_dicts, as_text
from approvals.core.verdicts import FLAGS
from approvals.review.schemas.bounded import first_errors

_MOST_STEPS = 500


@dataclass(frozen=True)
class ApprovalForm:
    flag: str  # It is empty for a bare boolean.
    reason_with: list[bool]  # These are the verdicts that may have a `reason` beside them.
    edit_schema: Json | None


def approval_form(schema: Json) -> ApprovalForm | None:
    """Give the form, or None for a question.

    A schema that accepts anything is one too, because it does not say what a no is.
    """
    branches = _branches(schema)
    for flag in FLAGS:
        if _declaring(branches, flag) and accepts(schema, {flag: True}) and accepts(schema, {flag: False}):
            return ApprovalForm(flag, _reason_with(schema, branches, flag), edit_schema(schema, flag))
    if any(map(_names_a_boolean, branches)) and accepts(schema, True) and accepts(schema, False):
        return ApprovalForm("", [], None)
    return None


def subschema(root: Json, part: Any) -> Json:
    """Give a part of a schema, with the definitions that it may refer to."""
    return {**{key: root[key] for key in ("$defs", "definitions") if key in root}, **as_dict(part)}


def _reason_with(schema: Json, branches: list[Json], flag: str) -> list[bool]:
    declaring = [subschema(schema, each) for each in _declaring(branches, "reason")]
    answers = {verdict: {flag: verdict, "reason": "A reason."} for verdict in (True, False)}
    return [
        verdict
        for verdict, answer in answers.items()
        if any(accepts(each, answer) for each in declaring) and accepts(schema, answer)
    ]


def edit_schema(schema: Json, flag: str) -> Json | None:
    """Give the schema of `editedArgs`, if a yes may have them."""
    for branch in _declaring(_branches(schema), "editedArgs"):
        if accepts(subschema(schema, as_dict(branch, "properties", flag)), True):
            return subschema(schema, branch["properties"]["editedArgs"])
    return None


def _declaring(branches: list[Json], name: str) -> list[Json]:
    return [branch for branch in branches if name in as_dict(branch, "properties")]


def _names_a_boolean(branch: Json) -> bool:
    types = branch.get("type")
    values = branch.get("enum")
    listed = [branch.get("const"), *(values if isinstance(values, list) else ())]
    return "boolean" in (types if isinstance(types, list) else [types]) or any(type(each) is bool for each in listed)


def _branches(schema: Json) -> list[Json]:
    """Give the schema, and every schema inside it that describes the same value."""
    found = [schema]
    seen = {id(schema)}
    for branch in found:
        inner = [each for key in ("oneOf", "anyOf", "allOf") for each in as_dicts(branch.get(key))]
        for each in (*inner, _referred_to(schema, as_text(branch.get("$ref")))):
            if each and id(each) not in seen:
                seen.add(id(each))
                found.append(each)
    return found


def _referred_to(root: Json, reference: str) -> Json:
    try:
        if reference[:1] == "#":
            return as_dict(jsonpointer.resolve_pointer(root, unquote(reference[1:])))
        return {}
    except (jsonpointer.JsonPointerException, TypeError):
        return {}


def accepts(schema: Json, value: Any) -> bool:
    """Say whether the schema accepts the value. If that cannot be told quickly, it does not."""
    try:
        return not first_errors(Draft202012Validator, schema, value, count=1, steps=_MOST_STEPS)
    except Exception:  # The schema is the agent's, and the library trusts schemas.
        return False
