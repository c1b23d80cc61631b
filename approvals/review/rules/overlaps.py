"""How an earlier rule takes calls from a later one, where that is plain from their comparisons."""

from collections.abc import Sequence
from itertools import combinations

from .rule import WITHOUT_REVIEWERS, Rule, Then


def hidden_by(rule: Rule, earlier: Sequence[Rule]) -> Rule | None:
    """Give the earlier rule that plainly matches every call that this one does, if there is one."""
    rivals = (each for each in earlier if not (rule.then == Then.REVIEW and _leaves_some_calls(each)))
    return next((each for each in rivals if _is_within(rule, each)), None)


def partly_approved_by(rule: Rule, earlier: Sequence[Rule]) -> Rule | None:
    """Give the earlier rule that may approve some of the calls that this one is meant to stop, if there is one.

    One that lies wholly within this one is a deliberate exception to it, and so is any before a rule with no condition.
    """
    if rule.then in WITHOUT_REVIEWERS or "when" not in rule.text:
        return None
    for each in earlier:
        shares_a_tool = _has_the_tools_of(each, rule) or _has_the_tools_of(rule, each)
        lets_it_run = each.then in WITHOUT_REVIEWERS
        if lets_it_run and shares_a_tool and not _is_within(each, rule) and not contradict(each, rule):
            return each
    return None


def contradict(*rules: Rule) -> bool:
    """Say whether, plainly, no call meets all of their comparisons."""
    comparisons = [each for rule in rules for each in rule.comparisons or ()]
    return any(one.excludes(other) or other.excludes(one) for one, other in combinations(comparisons, 2))


def _leaves_some_calls(rule: Rule) -> bool:
    """It leaves to a later `review` those over its limit, and those with no chat to confirm them in."""
    return "limit" in rule.text or rule.then == Then.REQUESTER


def _has_the_tools_of(wider: Rule, rule: Rule) -> bool:
    tool = rule.text.get("tool", "*")
    return wider.text.get("tool", "*") in ("*", tool) or (not set(tool) & set("*?[") and wider.covers(tool))


def _is_within(rule: Rule, wider: Rule) -> bool:
    own = rule.comparisons or []
    theirs = wider.comparisons
    implied = theirs is not None and all(any(mine.implies(each) for mine in own) for each in theirs)
    return _has_the_tools_of(wider, rule) and (implied or wider.text.get("when") == rule.text.get("when"))
