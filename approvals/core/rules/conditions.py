"""A rule's condition, in CEL: checking it when it is saved, and evaluating it within a bound."""

import math
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from ..values import Json, walk

if TYPE_CHECKING:  # it loads a command line of its own, which would slow every start, so it is imported when used
    import cel

LONGEST = 1000
VARIABLES = ("tool", "args", "requester")
# One call may cost this much over all rules. A step is about a tenth of a microsecond.
MOST_STEPS = 500_000
OF_ANOTHER_KIND = "an argument is of another kind than it expects, such as text for a number"

_TYPES = {"int", "uint", "double", "string", "bytes", "bool", "list", "map", "null_type", "type"}
_FUNCTIONS = {"size", "contains", "startsWith", "endsWith", "matches", "timestamp", "duration", *_TYPES}
_TEXT = r"""r?(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
_LOOP = re.compile(r"\.\s*(all|exists|exists_one|existsOne|map|filter)\s*\(\s*(\w+)")
_PATTERN = re.compile(rf"\.\s*matches\s*\(\s*({_TEXT})\s*\)")
_HINTS = {
    "[\u2018\u2019\u201c\u201d]": "Use straight quotes.",
    "[\u00a0\u202f\u200b]": "It has a non-breaking or invisible space.",
    r"(?<![=!<>])=(?!=)": "To compare, write == or <= or >=.",
    r"(?i)\b(and|or|not)\b": "Write && for and, || for or, and ! for not.",
}


class Unknown(Exception):
    """The condition says neither yes nor no of this call. The message says why, as the end of a sentence."""


class Subject:
    """A call that conditions are evaluated on. It keeps count of what they have cost."""

    def __init__(self, tool: str, arguments: Json, requester: str) -> None:
        self._variables = {"tool": tool, "args": arguments, "requester": requester}
        self.arguments, self.steps = arguments, 0
        values = list(walk(arguments))
        self.size = sum(1 + len(each) // 50 if isinstance(each, str) else 1 for each in values)
        self.longest = max(len(each) for each in values if isinstance(each, dict | list))

    @cached_property
    def context(self) -> "cel.Context":
        import cel

        return cel.Context(self._variables)


@dataclass(frozen=True)
class Condition:
    program: "cel.Program"
    loops: int
    pattern_steps: int
    longest_literal: int

    def holds(self, subject: Subject) -> bool:
        """Raises `Unknown`."""
        # Nothing can interrupt an evaluation, so its cost is judged beforehand. Each turn of a loop may read it all.
        turns = max(subject.longest, self.longest_literal) ** self.loops
        subject.steps += (subject.size + self.pattern_steps) * turns
        if subject.steps > MOST_STEPS:
            raise Unknown("the arguments are too large to check")
        try:
            value = self.program.execute(subject.context)
        except KeyError as error:
            raise Unknown(f"the call has no argument {str(error)[:60]}") from None
        except TypeError:
            raise Unknown(OF_ANOTHER_KIND) from None
        except Exception as error:
            raise Unknown(f"it failed with {type(error).__name__}") from None
        if not isinstance(value, bool):
            raise Unknown("it gives a value, and not a yes or a no")
        return value


@lru_cache(maxsize=4096)
def compiled(text: str) -> Condition:
    """Raises `ValueError`, with a message for whoever wrote the condition."""
    import cel

    if len(text) > LONGEST:
        raise ValueError(f"A condition can have at most {LONGEST:,} characters.")
    code = re.sub(f"{_TEXT}|//.*", " ", text)
    try:
        program = cel.compile(text)
    except ValueError as error:
        place = re.search(r"<input>:(\d+):(\d+)", str(error))
        where = f" at line {place[1]}, character {place[2]}" if place else ""
        hints = [hint for pattern, hint in _HINTS.items() if re.search(pattern, code)]
        raise ValueError(" ".join([f"The condition cannot be read{where}.", *hints[:1]])) from None
    loops = _LOOP.findall(code)
    if unknown := set(program.variables()) - {*VARIABLES, *_TYPES, *(variable for _, variable in loops)}:
        raise ValueError(
            f"The condition cannot use {min(unknown)}. It knows tool, args and requester: write an argument as "
            "args.amount, and put text in quotes."
        )
    named = {name for name in program.functions() if name[0].isalpha() and not name.startswith("get")}
    if unknown := named - _FUNCTIONS:
        raise ValueError(f"There is no function {min(unknown)}.")
    patterns = _PATTERN.findall(text)
    if len(re.findall(r"\bmatches\s*\(", code)) > len(patterns):
        raise ValueError('Write a pattern in quotes, as in args.name.matches("^a"). It cannot come from the call.')
    if (pattern_steps := sum(map(_steps_to_compile, patterns))) > MOST_STEPS:
        raise ValueError("The patterns would take too long. Write [A-Za-z0-9_] for \\w, or repeat less.")
    for pattern in patterns:
        try:
            cel.evaluate(f"''.matches({pattern})")
        except (RuntimeError, ValueError):
            raise ValueError(f"The pattern {pattern[:60]} is not a regular expression, or is too large.") from None
    return Condition(program, len(loops), pattern_steps, code.count(",") + 1 if "[" in code or "{" in code else 1)


def _steps_to_compile(pattern: str) -> int:
    """The library compiles a pattern each time that it is used. A class of all scripts' letters costs the most."""
    counts = [int(count) for count in re.findall(r"(\d{1,9})\s*,?\s*\}", pattern)]
    repeats = math.prod(counts) if re.search(r"[)}]\s*\{", pattern) else max(counts, default=1)
    return 100 + max(repeats, 1) * (10 * len(pattern) + 5000 * len(re.findall(r"\\[wWpP]", pattern)))
