"""A tool's latest calls: the arguments to choose among, and the preview of a card."""

from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

from approvals.agents.descriptions import is_a_path
from approvals.core.tools import Description, scalars_in
from approvals.core.values import Json
from approvals.models import Agent, ToolCall
from approvals.presenting import secrets
from approvals.presenting.presenter import Presenter

from ..display import formats, values

_LATEST = 20


@dataclass(frozen=True)
class Preview:
    title: str
    caution: str
    subject: list[str]
    arguments: values.Arguments
    unseen: list[str]  # The description names these arguments, and no recent call has them.


class PastCalls:
    def __init__(self, agent: Agent, tool: str, chosen_id: UUID | None) -> None:
        self._tool = tool
        calls = ToolCall.objects.filter(thread__agent=agent, name=tool, subject__isnull=False)
        calls = calls.only("thread", "name", "argument_sources", "edited_arguments", "created_at")
        chosen = calls.filter(pk=chosen_id) if chosen_id else []
        self.calls = Presenter().all_shown(dict.fromkeys([*chosen, *calls.order_by("-pk")[:_LATEST]]))

    @cached_property
    def paths(self) -> list[str]:
        """List each argument, after the objects that hold it."""
        found: dict[str, None] = {}
        for call in self.calls:
            for path, _ in scalars_in(call.arguments):
                keys = path.split(".")
                found |= dict.fromkeys(".".join(keys[:depth]) for depth in range(1, len(keys) + 1))
        return [path for path in found if is_a_path(path)]

    def preview(self, draft: Json) -> Preview | None:
        """The call is masked already, so a draft can mask more, and cannot show a secret without a trace."""
        if not self.calls:
            return None
        call = self.calls[0]
        description = Description(**draft)
        masks = secrets.masks_with({self._tool: draft})
        text = masks.arguments_text(call.arguments_as_text, self._tool)
        return Preview(
            title=description.title_for(masks.arguments(call.arguments, self._tool)),
            caution=description.caution,
            subject=list(description.subject),
            arguments=formats.arguments(text, description),
            unseen=[path for path in description.paths if not self._has(path, description)],
        )

    def _has(self, path: str, description: Description) -> bool:
        holds_at_any_depth = path in description.mask and any(each.endswith(f".{path}") for each in self.paths)
        return path in self.paths or holds_at_any_depth
