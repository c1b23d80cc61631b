"""Rules in a reviewer's words, with what an admin may have overlooked in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from approvals.core.rules.comparisons import Comparison, hidden_by, label_of, read_condition
from approvals.core.rules.rule import Rule, Then
from approvals.core.rules.ruling import Needs
from approvals.core.values import Json
from approvals.models import Agent, User
from approvals.services.access import Rights

from ..display import labels


@dataclass(frozen=True)
class ShownRule:
    rule: Rule
    agent: Agent
    earlier: Sequence[Rule]

    @property
    def comparisons(self) -> list[Comparison] | None:
        """None if the condition can be shown only as its text."""
        return read_condition(self.rule.text.get("when", ""))

    @property
    def outcome(self) -> str:
        text = self.rule.text
        if self.rule.then == Then.REJECT:
            return "Rejected at once."
        if self.rule.then == Then.APPROVE:
            if limit := text.get("limit"):
                period = labels.duration(limit["per_seconds"])
                return f"Approved at once, for at most {limit['count']:,} in {period}. People decide the rest."
            return "Approved at once."
        needs = Needs.of(self.rule)
        required = needs.required(self.agent.required_approvals)
        said = f"Needs {required} approval{'s' * (required > 1)}{labels.from_whom(needs)}."
        if seconds := text.get("deadline_seconds"):
            said += f" Cancelled after {labels.duration(seconds)}."
        return said

    def cautions(self) -> Iterator[str]:
        if hider := hidden_by(self.rule, self.earlier):
            yield f"This rule never applies, because “{hider.name}” comes first and matches every call that it does."
        elif self.rule.then == Then.APPROVE:
            yield from self._of_approving()
        elif (needs := Needs.of(self.rule)).groups:
            members = User.objects.filter(groups__name__in=needs.groups[0]).distinct()
            able = sum(rights.reviews(self.agent) for rights in Rights.of_users(members).values())
            if able < needs.required(self.agent.required_approvals):
                who = f"Only {able}" if able else "None"
                yield f"{who} of this agent's reviewers could give an approval, so these calls cannot be approved."

    def _of_approving(self) -> Iterator[str]:
        if "when" not in self.rule.text:
            yield "It has no condition, so it approves these calls whatever their arguments."
        paths = {sign: {each.path for each in self.comparisons or () if each.operator[0] == sign} for sign in "<>"}
        for path in sorted(paths["<"] - paths[">"]):
            yield f"It also approves a negative {label_of(path)}. To rule that out, add “is more than 0”."


def shown_rules(agent: Agent, texts: Sequence[Json]) -> list[ShownRule]:
    rules = [Rule(text) for text in texts]
    return [ShownRule(rule, agent, rules[:position]) for position, rule in enumerate(rules)]
