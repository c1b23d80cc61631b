"""What an agent's rules make of one call. In doubt, it goes to people."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from approvals.core.calls import sources_disagree
from approvals.core.strict_json import read_json
from approvals.core.values import Json

from .conditions import Subject, Unknown
from .rule import Rule, Then

LONGEST_ARGUMENTS = 100_000


@dataclass(frozen=True)
class Needs:
    """What it takes for people to approve a call."""

    approvals: int = 0  # At least this many are needed.
    also_needs_the_agents_quorum: bool = True
    groups: list[list[str]] = field(default_factory=list)  # Each approver is in a group of each list.
    people_only: bool = False

    @classmethod
    def of(cls, rule: Rule) -> "Needs":
        groups = rule.text.get("groups")
        approvals = rule.text.get("approvals", 0)
        return cls(approvals, not approvals, [groups] if groups else [], rule.text.get("people_only", False))

    def required(self, agents_quorum: int) -> int:
        if self.also_needs_the_agents_quorum:
            return max(self.approvals, agents_quorum)
        return self.approvals

    def also(self, other: "Needs") -> "Needs":
        return Needs(
            max(self.approvals, other.approvals),
            self.also_needs_the_agents_quorum or other.also_needs_the_agents_quorum,
            self.groups + [each for each in other.groups if each not in self.groups],
            self.people_only or other.people_only,
        )


@dataclass(frozen=True)
class Ruling:
    decides: Rule | None = None  # This rule approves or rejects the call, or leaves it to the requester.
    reviews: Rule | None = None  # This rule says who decides the call, if people do.
    needs: Needs = field(default_factory=Needs)
    doubt: str = ""  # It tells why the rules cannot say, as the end of a sentence.
    failed: Rule | None = None  # This rule's condition could not be evaluated.
    would_reject: Rule | None = None  # This rule comes after the failed one, and does match.

    @property
    def then(self) -> str:
        if self.decides:
            return self.decides.then
        return Then.REVIEW


def read_arguments(sources: dict[str, str]) -> Json | str:
    """Give the arguments, if they are beyond doubt. Otherwise why they are not."""
    if not sources:
        return "its arguments were not received"
    if any(len(text) > LONGEST_ARGUMENTS for text in sources.values()):
        return "the arguments are too large to check"
    try:
        arguments, *others = map(read_json, set(sources.values()))
    except ValueError:
        return "its arguments cannot be read in only one way"
    if others and sources_disagree(sources):
        return "the agent gave different arguments in different places"
    if isinstance(arguments, dict):
        return arguments
    return "its arguments cannot be read in only one way"


def rule_on(rules: Sequence[Rule], tool: str, arguments: Json | str, requester: str) -> Ruling:
    """The first rule that matches settles it. In place of `arguments`, text says why they are in doubt.

    An `approve` or `requester` rule may be barred, so the search goes on after it for the `review` that then applies.
    """
    covering = [rule for rule in rules if rule.covers(tool)]
    if not tool and isinstance(arguments, dict):
        arguments = "the agent did not name the tool"
    if isinstance(arguments, str):
        if covering and covering[0].then == Then.REJECT and "when" not in covering[0].text:
            return Ruling(decides=covering[0])
        return _in_doubt(covering if tool else rules, arguments)  # A call with no name could be of any tool.
    subject = Subject(tool, arguments, requester)
    approves = None
    for rule in covering:
        if approves and rule.then != Then.REVIEW:
            continue
        try:
            if not rule.holds(subject):
                continue
        except Unknown as error:
            doubt = _in_doubt(covering, f"the rule “{rule.name}” could not be checked: {error}")
            if approves:
                return replace(doubt, decides=approves, doubt="")
            return replace(doubt, failed=rule, would_reject=_rejecting(covering[covering.index(rule) + 1 :], subject))
        if rule.then == Then.REJECT:
            return Ruling(decides=rule)
        if rule.then == Then.REVIEW:
            return Ruling(approves, rule, Needs.of(rule))
        approves = rule
    return Ruling(decides=approves)


def strictest(rulings: Sequence[Ruling]) -> Ruling:
    """Join the rulings on the calls that one item stands for. A rejection wins, all demands hold, and none approves."""
    if not rulings:
        needs = Needs()
    else:
        needs = rulings[0].needs
    for ruling in rulings:
        if ruling.then == Then.REJECT:
            return ruling
        needs = needs.also(ruling.needs)
    reviews = [ruling.reviews for ruling in rulings if ruling.reviews]
    in_doubt = next((ruling for ruling in rulings if ruling.doubt), Ruling())
    return replace(in_doubt, reviews=max(reviews, key=_strictness, default=None), needs=needs)


def _rejecting(rules: Sequence[Rule], subject: Subject) -> Rule | None:
    for rule in rules:
        with suppress(Unknown):
            if rule.then == Then.REJECT and rule.holds(subject):
                return rule
    return None


def _in_doubt(rules: Sequence[Rule], why: str) -> Ruling:
    """It takes the strictest review, and also any kind of demand that only another makes."""
    reviews = sorted((rule for rule in rules if rule.then == Then.REVIEW), key=_strictness, reverse=True)
    needs = Needs()
    for rule in reviews:
        more = Needs.of(rule)
        needs = needs.also(replace(more, groups=[]) if needs.groups else more)
    return Ruling(reviews=next(iter(reviews), None), needs=needs, doubt=why if rules else "")


def _strictness(rule: Rule) -> tuple[int, bool, bool]:
    needs = Needs.of(rule)
    return max(needs.approvals, 1), bool(needs.groups), needs.people_only
