"""The tools and arguments that an agent has asked about, for an admin to choose from."""

from collections import defaultdict
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import Any

from approvals.core.rules.comparisons import leaves
from approvals.models import Agent, DailyFigure
from approvals.services.setup.rule_trial import latest_items

_LATEST_ITEMS = 500
_MOST_CHOICES = 200


class Seen:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self.arguments = cache(self._arguments)

    @cached_property
    def tools(self) -> list[str]:
        recent = latest_items(self._agent).values_list("tool", flat=True)[:_LATEST_ITEMS]
        counted = DailyFigure.objects.filter(agent=self._agent).values_list("tool", flat=True).distinct()
        return sorted({*recent, *counted[:_MOST_CHOICES]} - {""})

    def _arguments(self, pattern: str) -> dict[str, list[Any]]:
        """By path, the values in the latest calls of the tools that match, newest first."""
        tools = [tool for tool in self.tools if fnmatchcase(tool, pattern or "*")]
        found: dict[str, list[Any]] = defaultdict(list)
        for item in latest_items(self._agent).filter(tool__in=tools).only("argument_sources")[:_LATEST_ITEMS]:
            for path, value in leaves(item.arguments):
                if path in found or len(found) < _MOST_CHOICES:
                    found[path].append(value)
        return dict(found)
