"""Rules in a reviewer's words, with what an admin may have overlooked in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.template.defaultfilters import pluralize

from approvals.access import Actor
from approvals.core.values import Json, readable
from approvals.models import Agent
from approvals.review.deciders import able_to_approve
from approvals.review.rules import overlaps
from approvals.review.rules.comparisons import THE_CALL, label_of
from approvals.review.rules.rule import Rule, Then
from approvals.review.rules.ruling import Needs

from ..display import labels
from .seen import Seen

_MOST_NAMED = 20


@dataclass(frozen=True)
class Caution:
    text: str
    move_to: int | None = None  # At this position the warning would no longer hold.


@dataclass(frozen=True)
class ShownRule:
    rule: Rule
    agent: Agent
    earlier: Sequence[Rule]
    seen: Seen

    @property
    def outcome(self) -> str:
        text = self.rule.text
        if self.rule.then == Then.REJECT:
            return "Rejected at once."
        if self.rule.then == Then.REQUESTER:
            return "Confirmed in the chat by the person who asked, with no reviewer. With no chat, reviewers decide."
        if self.rule.then == Then.APPROVE:
            if limit := text.get("limit"):
                calls = f"{limit['count']:,} call{pluralize(limit['count'])}"
                period = labels.duration(limit["per_seconds"])
                return f"Approved at once, for at most {calls} in {period}. People decide the rest."
            return "Approved at once."
        needs = Needs.of(self.rule)
        required = needs.required(self.agent.required_approvals)
        said = f"Needs {required} approval{pluralize(required)}{labels.from_whom(needs)}."
        if seconds := text.get("deadline_seconds"):
            said += f" Cancelled after {labels.duration(seconds)}."
        return said

    def cautions(self) -> Iterator[Caution]:
        if self.rule.problem:
            yield Caution(f"People decide every call that reaches this rule, until it is mended. {self.rule.problem}")
        elif overlaps.contradict(self.rule):
            yield Caution("This rule never applies, because no call can meet all of its comparisons.")
        elif first := overlaps.hidden_by(self.rule, self.earlier):
            text = f"This rule never applies, because “{first.name}” comes first and matches every call that it does."
            yield Caution(text, self.earlier.index(first))
        else:
            if first := overlaps.partly_approved_by(self.rule, self.earlier):
                if first.then == Then.APPROVE:
                    does = "approves"
                else:
                    does = "lets the person who asked confirm"
                text = f"“{first.name}” comes first, so it {does} any call that matches both rules."
                yield Caution(text, self.earlier.index(first))
            yield from map(Caution, (*self._of_arguments(), *self._of_approving(), *self._of_groups()))

    def _of_arguments(self) -> Iterator[str]:
        if self.rule.comparisons:
            seen = self.seen.arguments(self.rule.text.get("tool", ""))
        else:
            seen = {}
        for each in self.rule.comparisons or ():
            if not seen or each.path in ("requester", THE_CALL) or each.operator == "has":
                continue
            if each.path not in seen:
                yield f"No recent call has an argument {label_of(each.path)}. Check its spelling."
            elif not any(map(each.expects, seen[each.path])):
                example = readable(seen[each.path][0])[:40]
                yield f"This agent gives {label_of(each.path)} as another kind of value, such as {example}."

    def _of_approving(self) -> Iterator[str]:
        if self.rule.then != Then.APPROVE:
            return
        if "when" not in self.rule.text:
            yield "It has no condition, so it approves these calls whatever their arguments."
        elif unchecked := about_unchecked(self.rule, self.seen):
            yield unchecked
        paths = {sign: {each.path for each in self.rule.comparisons or () if each.operator[0] == sign} for sign in "<>"}
        for path in sorted(paths["<"] - paths[">"]):
            yield f"It also approves a negative {label_of(path)}. To rule that out, add “is more than 0”."

    def _of_groups(self) -> Iterator[str]:
        if (needs := Needs.of(self.rule)).groups:
            able = len(able_to_approve(self.agent, needs.groups))
            if able < needs.required(self.agent.required_approvals):
                if able:
                    who = f"Only {able}"
                else:
                    who = "None"
                yield f"{who} of this agent's reviewers could give an approval, so these calls cannot be approved."


def about_unchecked(rule: Rule, seen: Seen) -> str:
    """Say which arguments an approving rule lets through with any value, if there are any."""
    names = seen.unchecked(rule)
    if not names:
        return ""
    listed = ", ".join(names[:_MOST_NAMED])
    if len(names) > _MOST_NAMED:
        listed += f" and {len(names) - _MOST_NAMED} more"
    return f"It does not check these arguments, so it approves any value of them: {listed}."


def shown_rules(agent: Agent, texts: Sequence[Json]) -> list[ShownRule]:
    rules = [Rule(text) for text in texts]
    seen = Seen(agent)
    return [ShownRule(rule, agent, rules[:position], seen) for position, rule in enumerate(rules)]


def rule_names(actor: Actor) -> set[str]:
    """List the names of the rules of the agents that the actor reviews."""
    agents = Agent.objects.exclude(rules=[]).only("rules").prefetch_related("scope")
    return {each["name"] for agent in agents if actor.rights.reads(agent) for each in agent.rules}
