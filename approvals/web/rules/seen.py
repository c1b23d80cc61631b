"""The tools and arguments that an agent has asked about, for an admin to choose from."""

from collections import defaultdict
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import Any

from approvals.agents.rule_trial import latest_items
from approvals.models import Agent, DailyFigure
from approvals.presenting.presenter import Presenter
from approvals.review.rules.comparisons import leaves, path_to
from approvals.review.rules.rule import Rule

_LATEST_ITEMS = 500
_MOST_CHOICES = 200
_LONGEST_NAME = 100


class Seen:
    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self._cached_leaves = cache(self._leaves)
        self.arguments = cache(self._arguments)

    @cached_property
    def tools(self) -> list[str]:
        recent = latest_items(self.agent).values_list("tool", flat=True)[:_LATEST_ITEMS]
        counted = DailyFigure.objects.filter(agent=self.agent).values_list("tool", flat=True).distinct()
        return sorted({*recent, *counted[:_MOST_CHOICES]} - {""})

    def _leaves(self, pattern: str) -> dict[tuple[str, ...], list[Any]]:
        """By an argument's keys, list its values in the latest calls of the tools that match, newest first."""
        tools = [tool for tool in self.tools if fnmatchcase(tool, pattern or "*")]
        found: dict[tuple[str, ...], list[Any]] = defaultdict(list)
        items = latest_items(self.agent).filter(tool__in=tools).select_related("batch")
        for item in Presenter().all_shown(items.only("tool", "argument_sources", "batch__thread")[:_LATEST_ITEMS]):
            for keys, value in leaves(item.arguments):
                if keys in found or len(found) < _MOST_CHOICES:
                    found[keys].append(value)
        return dict(found)

    def _arguments(self, pattern: str) -> dict[str, list[Any]]:
        """By path, list the values of the arguments that a comparison can be about."""
        found = {}
        for keys, values in self._cached_leaves(pattern).items():
            scalars = [each for each in values if isinstance(each, str | int | float)]
            if scalars and all(key.isprintable() and len(key) <= _LONGEST_NAME for key in keys):
                found[path_to(keys)] = scalars
        return found

    def unchecked(self, rule: Rule) -> list[str]:
        """Name the arguments that the rule's tools have been given, and whose values its condition never looks at."""
        if rule.condition:
            checked = rule.condition.checked_arguments
        else:
            checked = set()
        return [
            ".".join(keys)[:_LONGEST_NAME]
            for keys in self._cached_leaves(rule.text.get("tool", ""))
            if not any(keys[: len(each)] == each for each in checked)
        ]
