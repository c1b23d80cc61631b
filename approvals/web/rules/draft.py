"""The rules as an admin has changed them so far. The page carries them in its form, so nothing is stored until Save."""

import glob
import re
from itertools import count

from django.core import signing
from django.http import QueryDict

from approvals.core.values import Json, dumps
from approvals.core.votes import Action, Decision
from approvals.models import Agent, Item
from approvals.review.rules.comparisons import condition_for_only
from approvals.review.rules.rule import LONGEST_NAME, MOST_RULES, Rule, Then
from approvals.review.rules.ruling import read_arguments

from .rule_form import PROPOSED_LIMIT, RuleForm, add_line, data_of, line_prefixes, put_condition
from .seen import Seen


class Draft:
    """At most one rule is open in a form. A new one has the position after the last, and joins them when it is done."""

    def __init__(self, agent: Agent, rules: list[Json], baseline: str) -> None:
        self.agent = agent
        self.rules = rules
        self.baseline = baseline
        self._seen = Seen(agent)
        self.position: int | None = None
        self.form: RuleForm | None = None
        self.focus = ""  # The page moves the focus to the element with this id.

    @classmethod
    def posted(cls, agent: Agent, data: QueryDict) -> "Draft":
        """This raises `signing.BadSignature`."""
        rules, baseline, position = signing.loads(data.get("draft", ""), salt=str(agent.pk))
        draft = cls(agent, rules, baseline)
        if position is not None:
            draft._open(position, data.copy())
        return draft

    @property
    def signed(self) -> str:
        return signing.dumps([self.rules, self.baseline, self.position], salt=str(self.agent.pk), compress=True)

    @property
    def is_changed(self) -> bool:
        return bool(self.rules != self.agent.rules)

    @property
    def is_adding(self) -> bool:
        return self.position == len(self.rules)

    @property
    def is_full(self) -> bool:
        return len(self.rules) >= MOST_RULES

    def act(self, button: str) -> bool:
        """Do what a button says. False if the open rule has errors, which must be mended first."""
        action, _, which = button.partition(":")
        if self.form and action in ("refresh", "add-line", "remove-line", "as-text", "as-lines"):
            self._change_form(self.form, action, which)
            return True
        if action == "cancel":
            if self.is_adding:
                self.focus = "add"
            else:
                self.focus = f"edit-{self.position}"
            self.position = None
            self.form = None
        elif not self._close():
            return False
        elif action == "add":
            self.add({"then": Then.REVIEW})
        elif action == "move" and (places := re.fullmatch(r"(\d{1,3})-(\d{1,3})", which)):
            self._move(int(places[1]), int(places[2]))
        elif which.isdecimal() and int(which) < len(self.rules):
            self._change_list(action, int(which))
        return True

    def add(self, start: Json) -> None:
        if not self.is_full:
            self._open(len(self.rules), data_of({"limit": PROPOSED_LIMIT, **start}))
            self.focus = "id_name"

    def suggest(self, tool: str, then: Then = Then.APPROVE, **fields: str) -> None:
        """Open a new rule for this tool."""
        base = f"{then} {tool}"[: LONGEST_NAME - 4]
        taken = {each["name"].casefold() for each in self.rules}
        names = (f"{base} {number}" if number > 1 else base for number in count(1))
        name = next(name for name in names if name.casefold() not in taken)
        self.add({"name": name, "tool": glob.escape(tool), "then": then, **fields})

    def suggest_from(self, item: Item) -> bool:
        """Open a rule that decides just the item's call, as it was decided. False if no condition can be so narrow."""
        decision = item.decided or Decision(Action.APPROVE)
        sources = item.argument_sources
        if decision.edited_arguments is not None:
            sources = {"edit": dumps(decision.edited_arguments)}
        arguments = read_arguments(sources)
        if isinstance(arguments, str):
            return False
        when = condition_for_only(arguments)
        if not item.tool or Rule({"when": when}).problem:
            return False
        if decision.says_no:
            then = Then.REJECT
        else:
            then = Then.APPROVE
        self.suggest(item.tool, then, when=when, reason=decision.reason)
        return True

    def _open(self, position: int, data: QueryDict) -> None:
        if position < len(self.rules):
            stored = self.rules[position]
        else:
            stored = {}
        self.position, self.form = position, RuleForm(data, stored=stored, seen=self._seen)

    def _close(self) -> bool:
        if self.form is None or self.position is None:
            return True
        before = self.rules[: self.position]
        after = self.rules[self.position + 1 :]
        if (made := self.form.rule([*before, *after])) is None:
            return False
        self.rules = [*before, made, *after]
        self.focus = f"edit-{self.position}"
        self.position = None
        self.form = None
        return True

    def _change_list(self, action: str, position: int) -> None:
        if action == "edit":
            self._open(position, data_of(self.rules[position]))
            self.focus = "id_name"
        elif action == "remove":
            del self.rules[position]
            self.focus = "add"
        elif action in ("up", "down"):
            if action == "up":
                moved_to = max(position - 1, 0)
            else:
                moved_to = min(position + 1, len(self.rules) - 1)
            self._move(position, moved_to)
            self.focus = f"{action if 0 < moved_to < len(self.rules) - 1 else 'edit'}-{moved_to}"

    def _move(self, position: int, to: int) -> None:
        if position < len(self.rules):
            self.rules.insert(to, self.rules.pop(position))
            self.focus = f"edit-{to}"

    def _change_form(self, form: RuleForm, action: str, which: str) -> None:
        data = QueryDict(mutable=True)
        data.update(form.data)
        if action == "add-line":
            self.focus = f"id_{add_line(data, {})}-path"
        elif action == "remove-line":
            data.setlist("line", [prefix for prefix in line_prefixes(data) if prefix != which])
            self.focus = "add-line"
        elif action != "refresh":
            if (condition := form.condition()) is None:
                return
            if action == "as-text":
                data["as_text"] = "true"
                data["when"] = condition
                self.focus = "id_when"
            elif put_condition(data, condition):
                self.focus = "add-line"
            else:
                form.add_error("when", "This is more than a list of comparisons, so it can only be changed as text.")
                return
        self._open(self.position or 0, data)
