"""A rule's condition, in CEL: checking it when it is saved, and evaluating it within a bound."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import re2
from cel_expr_python import cel

from approvals.core.values import Json, storable, walk

from . import strictness, syntax
from .syntax import Node

LONGEST = 1000
# One call may cost this much over all rules. A step is about a tenth of a microsecond.
MOST_STEPS = 500_000
_STEPS_FOR_A_NODE = 10
_STEPS_FOR_AN_INSTRUCTION = 10  # The evaluator compiles a pattern each time that it uses one.

_ENVIRONMENT = cel.NewEnv(
    variables={"tool": cel.Type.STRING, "args": cel.Type.DYN, "requester": cel.Type.STRING},
    extensions=[strictness.FUNCTIONS],
)
_LOOPS = ("all", "exists", "exists_one", "map", "filter")
_TOO_DEEP = "The condition is nested too deeply."
# By what a condition that cannot be read may have in it: what its author should know.
_HINTS = {
    "[\u2018\u2019\u201c\u201d]": "Use straight quotes.",
    "[\u00a0\u202f\u200b]": "It has a non-breaking or invisible space.",
    r"(?<![=!<>])=(?!=)": "To compare, write == or <= or >=.",
    r"(?i)\b(and|or|not)\b": "Write && for and, || for or, and ! for not.",
    r"\bhas\s*\([^)]*\]\s*\)": 'For a name in quotes, write "name" in args.',
}
# By words in the evaluator's error: why the condition has no answer.
_FAILURES = {
    strictness.OF_ANOTHER_KIND: strictness.OF_ANOTHER_KIND,
    strictness.IS_NULL: strictness.IS_NULL,
    "No matching overloads": strictness.OF_ANOTHER_KIND,
    "Integer value": "a number in the arguments is too large to check",
    "Duration": "an argument is not a duration, such as 1h30m",
    "Timestamp": "an argument is not a date and time",
}


class Unknown(Exception):
    """The condition says neither yes nor no of this call. The message says why, as the end of a sentence."""


class Subject:
    """A call that conditions are evaluated on. It keeps count of what they have cost."""

    def __init__(self, tool: str, arguments: Json, requester: str) -> None:
        self._variables = {"tool": tool, "args": arguments, "requester": requester}
        self.steps = 0
        values = list(walk(arguments))
        texts = [each for each in values if isinstance(each, str)]
        texts += [key for each in values if isinstance(each, dict) for key in each]
        self.size = len(values) + sum(len(each) // 50 for each in texts)
        self.longest_list = max(len(each) for each in values if isinstance(each, dict | list))
        self.longest_text = max(map(len, texts), default=0)
        # The evaluator would cut a text short at its first NUL, and cannot take a lone surrogate.
        self.is_readable = all(storable(each) == each for each in texts)

    @cached_property
    def activation(self) -> cel.Activation:
        return _ENVIRONMENT.Activation(self._variables)


@dataclass(frozen=True)
class Condition:
    tree: Node
    program: cel.Expression
    nodes: int
    loops: int
    longest_list: int  # It measures the lists that are written in the condition.
    pattern_size: int  # Its patterns have this many instructions in all.

    def holds(self, subject: Subject) -> bool:
        """Evaluate the condition, or raise `Unknown`."""
        if not subject.is_readable:
            raise Unknown("the arguments hold a character that cannot be checked")
        subject.steps += self._steps_for(subject)
        if subject.steps > MOST_STEPS:
            raise Unknown("the arguments are too large to check")
        try:
            result = self.program.eval(subject.activation)
        except RuntimeError as error:
            raise Unknown(_why(str(error))) from None
        if result.type() == cel.Type.ERROR:
            raise Unknown(_why(result.value()))
        if result.type() != cel.Type.BOOL:
            raise Unknown("it gives a value, and not a yes or a no")
        return bool(result.value())

    def _steps_for(self, subject: Subject) -> int:
        """Nothing can interrupt an evaluation, so its cost is judged beforehand. Each turn of a loop may read all."""
        turns = max(subject.longest_list, self.longest_list, 1) ** self.loops
        for_patterns = self.pattern_size * (_STEPS_FOR_AN_INSTRUCTION + subject.longest_text // 20)
        return int(turns * (subject.size + self.nodes * _STEPS_FOR_A_NODE + for_patterns))

    @cached_property
    def checked_arguments(self) -> set[tuple[str, ...]]:
        """Give the keys of each argument whose value it looks at. To ask whether one is given is no such look."""
        return set(_checked_arguments(self.tree))


def _why(error: str) -> str:
    if missing := re.search(r'Key not found in map : "(.*)"', error, re.DOTALL):
        return f"the call has no argument {missing[1][:60]!r}"
    known = (why for words, why in _FAILURES.items() if words in error)
    return next(known, "an argument has a value that it cannot work with")


def _checked_arguments(node: Node) -> Iterator[tuple[str, ...]]:
    if keys := node.argument:
        yield keys
    elif node.kind == "==" and any(child.argument == () for child in node.children):
        yield ()
    elif not (node.word == "has" or (node.kind == "!=" and any(child.is_null for child in node.children))):
        for child in node.children:
            yield from _checked_arguments(child)


@lru_cache(maxsize=4096)
def compiled(text: str) -> Condition:
    """Check and compile a condition. The `ValueError` for a faulty one has a message for whoever wrote it."""
    if len(text) > LONGEST:
        raise ValueError(f"A condition can have at most {LONGEST:,} characters.")
    try:
        _ENVIRONMENT.compile(text, disable_check=True)
    except RuntimeError as error:
        raise ValueError(_unreadable(text, str(error))) from None
    tree = syntax.parse(text)
    try:
        nodes = list(tree.walk())
        program = _ENVIRONMENT.compile(strictness.written(tree))
    except RuntimeError as error:  # A `RecursionError` is one too.
        raise ValueError(_unusable(tree, str(error))) from None

    calls = [each for each in nodes if each.kind in ("function", "method")]
    pattern_size = sum(_pattern_size(each) for each in calls if each.word == "matches")
    if pattern_size * _STEPS_FOR_AN_INSTRUCTION > MOST_STEPS:
        raise ValueError("The patterns would take too long. Write [A-Za-z] for \\pL, or repeat less.")
    return Condition(
        tree=tree,
        program=program,
        nodes=len(nodes),
        loops=sum(each.word in _LOOPS for each in calls),
        longest_list=max((len(each.children) for each in nodes if each.kind in ("list", "map")), default=0),
        pattern_size=pattern_size,
    )


def _unreadable(text: str, error: str) -> str:
    if "recursion" in error:
        return _TOO_DEEP
    place = re.search(r"<input>:(\d+):(\d+)", error)
    if place:
        where = f" at line {place[1]}, character {place[2]}"
    else:
        where = ""
    hints = [hint for pattern, hint in _HINTS.items() if re.search(pattern, text)]
    return " ".join([f"The condition cannot be read{where}.", *hints[:1]])


def _unusable(tree: Node, error: str) -> str:
    if "recursion" in error:
        return _TOO_DEEP
    unknown = re.findall(r"undeclared reference to '\.?(\w+)", error)
    for node in tree.walk():
        if node.kind in ("function", "method") and node.word in unknown:
            return f"There is no function {node.word}."
    if unknown:
        return (
            f"The condition cannot use {unknown[0]}. It knows tool, args and requester: write an argument as "
            "args.amount, and put text in quotes."
        )
    if misused := re.search(r"no matching overload for '([^']+)'", error):
        return f"The condition uses {misused[1].strip('_')} on a kind of value that it does not take."
    return "The condition uses a value as if it were of another kind."


def _pattern_size(call: Node) -> int:
    pattern = call.children[-1].text_value
    if pattern is None:
        raise ValueError('Write a pattern in quotes, as in args.name.matches("^a"). It cannot come from the call.')
    quietly = re2.Options()
    quietly.log_errors = False
    try:
        return int(re2.compile(pattern, quietly).programsize)
    except re2.error:
        raise ValueError(f"The pattern {pattern[:60]!r} is not a regular expression, or is too large.") from None
