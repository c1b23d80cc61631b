"""One rule, and reading a list of them as an admin wrote it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import product
from typing import Any

from approvals.core.values import Json, digest, storable

from . import conditions
from .comparisons import Comparison, read_condition

MOST_RULES = 100
LONGEST_NAME = 60
_YEAR = 365 * 24 * 3600
LONGEST_LIMIT_SECONDS = _YEAR


class Then(StrEnum):
    APPROVE = "approve"
    REJECT = "reject"
    REVIEW = "review"
    REQUESTER = "requester"


# These let a call run with no reviewer. Where one cannot, the call goes to the `review` that matches after it.
WITHOUT_REVIEWERS = (Then.APPROVE, Then.REQUESTER)


@dataclass(frozen=True)
class Rule:
    """A checked rule. Its `text` is the JSON that is stored."""

    text: Json

    @property
    def name(self) -> str:
        return str(self.text["name"])

    @property
    def then(self) -> str:
        return str(self.text["then"])

    @cached_property
    def digest(self) -> str:
        return digest(self.text)

    @cached_property
    def problem(self) -> str:
        """Say why its condition would be refused if it were saved today. One that is already stored still loads."""
        if "when" in self.text:
            return _condition(self.text["when"])
        return ""

    @cached_property
    def condition(self) -> conditions.Condition | None:
        """It is None if the rule has no condition, or has a `problem`."""
        if "when" not in self.text or self.problem:
            return None
        return conditions.compiled(self.text["when"])

    @cached_property
    def comparisons(self) -> list[Comparison] | None:
        """Give None if the condition is anything more than comparisons that must all hold."""
        return read_condition(self.text.get("when", ""))

    def holds(self, subject: conditions.Subject) -> bool:
        """Evaluate its condition, or raise `conditions.Unknown`."""
        if self.problem:
            raise conditions.Unknown("its condition needs mending")
        return self.condition is None or self.condition.holds(subject)

    def covers(self, tool: str) -> bool:
        return "tool" not in self.text or fnmatchcase(tool, self.text["tool"])

    def names(self, tool: str) -> bool:
        """Say whether it is about this tool in particular, and not about every tool."""
        return bool(self.text.get("tool", "").strip("*")) and self.covers(tool)


def _line(longest: int) -> Callable[[Any], str]:
    def problem(value: Any) -> str:
        usable = isinstance(value, str) and 0 < len(value) <= longest and value.isprintable()
        if usable:
            return ""
        return f"Give one line of text, of 1 to {longest} characters, with no invisible ones."

    return problem


def _whole_number(most: int) -> Callable[[Any], str]:
    return lambda value: "" if type(value) is int and 0 < value <= most else f"Give a whole number from 1 to {most:,}."


def _condition(value: Any) -> str:
    if not isinstance(value, str) or not value or storable(value) != value:
        return "Give a condition as text. For a rule with none, leave this out."
    try:
        conditions.compiled(value)
    except ValueError as error:
        return str(error)
    return ""


def _groups(value: Any) -> str:
    usable = isinstance(value, list) and len(value) <= 50 and not any(map(_line(150), value))
    if usable:
        return ""
    return "Give a list of up to 50 group names."


def _limit(value: Any) -> str:
    usable = isinstance(value, dict) and value.keys() == {"count", "per_seconds"}
    if usable:
        count = value["count"]
        seconds = value["per_seconds"]
    else:
        count = None
        seconds = None
    if not (_whole_number(1_000_000)(count) or _whole_number(LONGEST_LIMIT_SECONDS)(seconds)):
        return ""
    return "Give a count from 1 to 1,000,000 and per_seconds of at most a year, as whole numbers."


# Each field's check, which returns what is wrong, and the one `then` that it goes with, if only one.
_FIELDS: dict[str, tuple[Callable[[Any], str], Then | None]] = {
    "name": (_line(LONGEST_NAME), None),
    "tool": (_line(200), None),
    "when": (_condition, None),
    "then": (lambda value: "" if value in list(Then) else "Give approve, reject, review or requester.", None),
    "approvals": (_whole_number(100), Then.REVIEW),
    "groups": (_groups, Then.REVIEW),
    "people_only": (lambda value: "" if isinstance(value, bool) else "Give true or false.", Then.REVIEW),
    "deadline_seconds": (_whole_number(_YEAR), Then.REVIEW),
    "reason": (
        lambda value: "" if isinstance(value, str) and len(value) <= 4000 else "Give a short text.",
        Then.REJECT,
    ),
    "limit": (_limit, Then.APPROVE),
}


def fields_of(then: str) -> list[str]:
    """Give the fields that a rule with this outcome may have."""
    return [name for name, (_, only_with) in _FIELDS.items() if only_with in (None, then)]


def changes(before: Sequence[Json], after: Sequence[Json]) -> Iterator[tuple[str, Json | None, Json | None]]:
    """Give each rule that was removed, added or changed: its name, and its text before and after."""
    old, new = ({rule["name"]: rule for rule in each} for each in (before, after))
    return ((name, old.get(name), new.get(name)) for name in old | new if old.get(name) != new.get(name))


def renames(before: Sequence[Json], after: Sequence[Json]) -> Iterator[tuple[str, str]]:
    """Yield the old and the new name of each rule that may have been renamed.

    Rules have no ids. A rule continues one that said the same, and a new name continues each that the change removes.
    """
    old_names, new_names = ({rule["name"] for rule in each} for each in (before, after))
    for old, new in product(before, after):
        if old["name"] == new["name"] or old["then"] != new["then"]:
            continue
        says_the_same = {**old, "name": new["name"]} == new and new not in before
        takes_its_place = old["name"] not in new_names and new["name"] not in old_names
        if says_the_same or takes_its_place:
            yield old["name"], new["name"]


def tidied(rules: Any) -> Any:
    """Give the rules without nulls, and without spaces around text."""

    def trimmed(value: Any) -> Any:
        if isinstance(value, str):
            return value.strip()
        if isinstance(value, list):
            return [*map(trimmed, value)]
        return value

    def tidy(rule: Json) -> Json:
        return {name: trimmed(value) for name, value in rule.items() if value is not None}

    if isinstance(rules, list):
        return [tidy(each) if isinstance(each, dict) else each for each in rules]
    return rules


def problems(rules: Any) -> Iterator[tuple[str, str]]:
    """Say what is wrong with a tidied list of rules: a path such as `2.when`, and a message."""
    if not isinstance(rules, list) or len(rules) > MOST_RULES:
        yield "", f"Give a list of at most {MOST_RULES} rules."
        return
    names = []
    for position, rule in enumerate(rules):
        if not isinstance(rule, dict):
            yield str(position), "A rule is an object with a name and a then."
            continue
        yield from ((f"{position}.{storable(field)[:60]}", message) for field, message in _problems_of(rule))
        if "name" in rule and (name := str(rule["name"]).casefold()):
            if name in names:
                yield f"{position}.name", "Another rule has this name."
            names.append(name)


def _problems_of(rule: Json) -> Iterator[tuple[str, str]]:
    yield from ((field, "A rule needs this.") for field in ("name", "then") if field not in rule)
    for field, value in rule.items():
        if field not in _FIELDS:
            yield field, f"A rule has no such field. The fields are: {', '.join(_FIELDS)}."
            continue
        check, only_with = _FIELDS[field]
        if problem := check(value):
            yield field, problem
        elif value and only_with and rule.get("then") in list(Then) and rule["then"] != only_with:
            yield field, f"This is only for a rule whose then is {only_with}."
