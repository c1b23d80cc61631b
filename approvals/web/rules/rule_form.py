"""The form for one rule. The core checks the rule that it makes, so this only places the errors."""

import glob
from collections.abc import Mapping, Sequence
from typing import Any

from django import forms
from django.contrib.auth.models import Group
from django.http import QueryDict

from approvals.core.values import Json
from approvals.review.rules import rule
from approvals.review.rules.comparisons import Comparison, as_condition, read_condition
from approvals.review.rules.rule import Then

from ..display import labels
from ..display.text import plain
from .comparison_form import OTHER, ComparisonForm
from .seen import Seen
from .words import about_unchecked

MOST_LINES = 20
_HOUR = 3600
_DAY = 24 * 3600
PROPOSED_LIMIT = {"count": 20, "per_seconds": _DAY}
_THEN_CHOICES = [
    (Then.REVIEW, "Ask people"),
    (Then.REQUESTER, "Confirm it in the chat"),
    (Then.APPROVE, "Approve it"),
    (Then.REJECT, "Reject it"),
]


class RuleForm(forms.Form):
    """It is always bound: to what was posted, or to `data_of` a rule. Errors are shown only once `rule()` is called."""

    use_required_attribute = False

    name = forms.CharField(help_text="Reviewers see it on each call that the rule applies to.")
    tool = forms.ChoiceField(required=False)
    other_tool = forms.CharField(
        label="Its name", required=False, help_text="A * stands for any text, so delete_* covers several tools."
    )
    as_text = forms.BooleanField(required=False, widget=forms.HiddenInput)
    when = forms.CharField(
        label="Condition",
        required=False,
        widget=forms.Textarea({"rows": 3, "spellcheck": "false"}),
        help_text='In the language CEL, over tool, args and requester, such as args.amount < 50 || args.plan == "free"',
    )
    then = forms.ChoiceField(widget=forms.RadioSelect, choices=_THEN_CHOICES)
    approvals = forms.IntegerField(
        label="Approvals needed", required=False, help_text="If this is empty, the agent's own setting applies."
    )
    groups = forms.MultipleChoiceField(
        label="Only members of these groups may approve", required=False, widget=forms.CheckboxSelectMultiple
    )
    people_only = forms.BooleanField(label="Approvers must be signed in: scripts cannot approve", required=False)
    deadline_seconds = forms.TypedChoiceField(
        label="Cancel the call if it is not decided in", required=False, coerce=int, empty_value=None
    )
    reason = forms.CharField(required=False, help_text="The agent is told this, and may pass it on to whoever asked.")
    limit = forms.IntegerField(
        label="Most calls to approve",
        required=False,
        min_value=1,
        help_text="People decide the rest. This keeps one large call from being split into many small ones. "
        "With this empty, there is no limit.",
    )
    per_seconds = forms.TypedChoiceField(label="Within", required=False, coerce=int, empty_value=None)

    def __init__(self, data: QueryDict, *, stored: Json, seen: Seen) -> None:
        super().__init__(data, label_suffix="")
        self._stored = stored
        self._seen = seen
        tools = {glob.escape(name): plain(name) for name in seen.tools}
        if (tool := data.get("tool", "")) not in ("", OTHER):
            tools.setdefault(tool, plain(tool))
        groups = sorted({*Group.objects.values_list("name", flat=True), *stored.get("groups", ())})
        deadlines = _durations(900, _HOUR, 4 * _HOUR, _DAY, 7 * _DAY, stored.get("deadline_seconds"))
        choices = {
            "tool": [("", "Any tool"), *tools.items(), (OTHER, "Another tool, or several…")],
            "groups": [(name, name) for name in groups],
            "deadline_seconds": [("", "No deadline of its own"), *deadlines],
            "per_seconds": _durations(_HOUR, _DAY, 7 * _DAY, 30 * _DAY, stored.get("limit", {}).get("per_seconds")),
        }
        if seen.agent.asks_for_itself and stored.get("then") != Then.REQUESTER:  # It has no chat.
            choices["then"] = [choice for choice in _THEN_CHOICES if choice[0] != Then.REQUESTER]
        for name, each in choices.items():
            self.fields[name].choices = each  # type: ignore[attr-defined]
        if tool == OTHER:
            self._tool = data.get("other_tool", "").strip()
        else:
            self._tool = tool
        arguments = seen.arguments(self._tool)
        self.lines = [ComparisonForm(data, prefix=prefix, seen=arguments) for prefix in line_prefixes(data)]
        self.is_checked = False
        for form in (self, *self.lines):
            form.errors.clear()

    def rule(self, others: Sequence[Json]) -> Json | None:
        """Give the rule, or None if a field has an error."""
        self.is_checked = True
        self.full_clean()
        data = self.cleaned_data
        condition = self.condition()
        if data.get("tool") == OTHER and not data.get("other_tool"):
            self.add_error("other_tool", "Type the tool's name.")
        if data.get("tool") == OTHER:
            tool = data.get("other_tool")
        else:
            tool = data.get("tool")
        limit = data.get("limit") and {"count": data["limit"], "per_seconds": data.get("per_seconds") or _DAY}
        given = {**data, "tool": tool, "when": condition, "limit": limit}
        made = {name: given.get(name) for name in rule.fields_of(data.get("then", ""))}
        made = {name: value for name, value in made.items() if value or (name == "approvals" and value == 0)}
        for path, message in rule.problems([*others, made]):
            position, _, field = path.partition(".")
            if position != str(len(others)):  # A stored rule may need mending too, and says so itself.
                continue
            if field == "tool" and data.get("tool") == OTHER:
                field = "other_tool"
            if field not in self.errors:
                self.add_error(field if field in self.fields else None, message)
        if self.errors or condition is None:
            return None
        # Votes by a rule stop counting when its text changes, so one that says the same keeps its text.
        if _says_the_same(self._stored, made):
            return self._stored
        return made

    @property
    def unchecked(self) -> str:
        """Say which arguments the rule would leave unchecked if it approved. A line counts before it has a value."""
        when = self._typed_condition
        if not self["as_text"].value():
            paths = [line["path"].value() for line in self.lines if line["operator"].value() not in ("has", "only")]
            when = f"[{', '.join(path for path in paths if path and path != OTHER)}]"
        return about_unchecked(rule.Rule({"tool": self._tool, "when": when}), self._seen)

    @property
    def _typed_condition(self) -> str:
        return str(self["when"].value() or "").replace("\r\n", "\n").strip()

    def condition(self) -> str | None:
        """Give the condition, or None if a line has an error."""
        if self["as_text"].value():
            return self._typed_condition
        stored = read_condition(self._stored.get("when", "")) or []
        # The lines were filled in from this text. While a line is as it was, it keeps the kind of its value.
        shown = read_condition(self._typed_condition) or []
        comparisons: list[Comparison] = []
        for line in self.lines:
            line.full_clean()
            comparisons += filter(None, [line.comparison([*shown, *stored])])
        if len(comparisons) < len(self.lines):
            return None
        if stored and comparisons == stored:
            return str(self._stored["when"])
        return as_condition(comparisons)


def _durations(*seconds: int | None) -> list[tuple[int, str]]:
    return [(each, labels.duration(each)) for each in sorted(set(filter(None, seconds)))]


def _says_the_same(stored: Json, made: Json) -> bool:
    def said(text: Json) -> Json:
        return {name: sorted(value) if name == "groups" else value for name, value in text.items() if value}

    return said(stored) == said(made)


def line_prefixes(data: QueryDict) -> list[str]:
    return data.getlist("line")[:MOST_LINES]


def data_of(text: Mapping[str, Any]) -> QueryDict:
    """Give what a browser would post for this rule."""
    data = QueryDict(mutable=True)
    limit = text.get("limit", {})
    for name, value in {**text, "limit": limit.get("count"), "per_seconds": limit.get("per_seconds", _DAY)}.items():
        if value:
            data.setlist(name, value if isinstance(value, list) else [str(value)])
    put_condition(data, text.get("when", ""))
    return data


def put_condition(data: QueryDict, condition: str) -> bool:
    """Put it into the lines, and say whether it fits them. If not, it stays text."""
    comparisons = read_condition(condition)
    fits = comparisons is not None and len(comparisons) <= MOST_LINES
    if fits:
        data["as_text"] = ""
    else:
        data["as_text"] = "true"
    data["when"] = condition
    data.setlist("line", [])
    for comparison in comparisons if comparisons and fits else ():
        add_line(data, ComparisonForm.typed(comparison))
    return fits


def add_line(data: QueryDict, typed: Mapping[str, str]) -> str:
    """This returns its prefix."""
    prefix = next(name for number in range(MOST_LINES + 1) if (name := f"line{number}") not in line_prefixes(data))
    data.appendlist("line", prefix)
    for name in ComparisonForm.base_fields:
        data[f"{prefix}-{name}"] = typed.get(name, "")
    return prefix
