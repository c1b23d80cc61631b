"""One line of a condition: an argument, a comparison and a value."""

import re
from collections.abc import Sequence
from typing import Any

from django import forms
from django.http import QueryDict

from approvals.review.rules.comparisons import (
    BOUNDS,
    OF_TEXT,
    OPERATORS,
    THE_CALL,
    Comparison,
    is_number,
    label_of,
    path_of,
)

from ..display.text import plain
from ..editors.fields import read_number

OTHER = " "  # This choice opens a box to type in. No stored name is a space.

_YES_OR_NO = {"true": True, "yes": True, "false": False, "no": False}
_QUOTED = re.compile('["\u201c](.*)["\u201d]', re.DOTALL)
_ENTRY = re.compile('\\s*["\u201c][^"\u201d]*["\u201d]\\s*(?=,|\\Z)|[^,]+')


class ComparisonForm(forms.Form):
    path = forms.ChoiceField(label="Argument", error_messages={"required": "Choose an argument, or remove this line."})
    other_path = forms.CharField(label="Its name", required=False, max_length=200)
    operator = forms.ChoiceField(label="Comparison", choices=[(name, words) for name, (words, _) in OPERATORS.items()])
    value = forms.CharField(required=False, max_length=1000)

    def __init__(self, data: QueryDict, *, prefix: str, seen: dict[str, list[Any]]) -> None:
        super().__init__(data, prefix=prefix, label_suffix="")
        self._seen = seen
        chosen = self["path"].value()
        offered = list(seen)
        if chosen not in (None, "", OTHER):
            offered.append(chosen)
        paths = dict.fromkeys([*offered, "requester", THE_CALL])
        choices = [(path, plain(label_of(path))) for path in paths]
        self.fields["path"].choices = [("", "Choose…"), *choices, (OTHER, "Another argument…")]  # type: ignore[attr-defined]
        if examples := seen.get(chosen):
            self.fields["value"].widget.attrs["placeholder"] = f"such as {plain(str(examples[0]))[:40]}"

    @staticmethod
    def typed(comparison: Comparison) -> dict[str, str]:
        return {"path": comparison.path, "operator": comparison.operator, "value": comparison.typed_value}

    def comparison(self, stored: Sequence[Comparison]) -> Comparison | None:
        """Give the comparison, or None if the form has errors.

        A line that shows a stored comparison means that one, whatever was seen.
        """
        if not self.is_valid():
            return None
        data = self.cleaned_data
        for each in stored:
            if self.typed(each).items() <= data.items():
                return each
        if data["path"] == OTHER and not data["other_path"]:
            self.add_error("other_path", "Type the argument's name.")
            return None
        if data["path"] == OTHER:
            path = path_of(data["other_path"])
        else:
            path = data["path"]
        try:
            return Comparison(path, data["operator"], self._value(path, data["operator"], data["value"]))
        except ValueError as error:
            self.add_error("value", str(error))
            return None

    def _value(self, path: str, operator: str, text: str) -> Any:
        if (path == THE_CALL) != (operator == "only"):
            raise ValueError(f"“{label_of(THE_CALL)}” and “{OPERATORS['only'][0]}” go only with each other.")
        if path in ("requester", THE_CALL):
            examples = [""]
        else:
            examples = self._seen.get(path, [])
        is_text = bool(examples) and all(isinstance(each, str) for each in examples)
        if operator == "has":
            if path == "requester":
                raise ValueError("Someone always asked. Choose another comparison.")
            return None
        if not text:
            raise ValueError("Enter a value.")
        if operator in BOUNDS:
            if is_text:
                raise ValueError(f"This agent gives {label_of(path)} as text, which is neither more nor less.")
            return _number(text)
        if operator in OF_TEXT:
            if examples and not any(isinstance(each, str) for each in examples):
                raise ValueError(f"This comparison is for text, and this agent does not give {label_of(path)} as text.")
            return _scalar(text, [""])
        if operator not in ("in", "only"):
            return _scalar(text, examples)
        entries = [each.strip() for each in _ENTRY.findall(text) if each.strip()]
        if not entries or (not is_text and re.search(r"\d,\d{3}\b|\d\s+\d", text)):
            raise ValueError("Separate the values with a comma and a space, and use no thousands separator.")
        return [_scalar(each, examples) for each in entries]


def _scalar(text: str, examples: list[Any]) -> Any:
    """Read a value of the kind that the argument has always had. Quotes make it text in any case."""
    if quoted := _QUOTED.fullmatch(text):
        return quoted[1]
    if examples and all(isinstance(each, str) for each in examples):
        if not text.isprintable():
            raise ValueError("This has an invisible character or a non-breaking space. Type it again.")
        return text
    if examples and all(map(is_number, examples)):
        return _number(text)
    if examples and all(isinstance(each, bool) for each in examples):
        if text.lower() not in _YES_OR_NO:
            raise ValueError("Enter true or false.")
        return _YES_OR_NO[text.lower()]
    if text.lower() in ("true", "false"):
        return _YES_OR_NO[text.lower()]
    try:
        read_number(text)
    except ValueError:
        return _scalar(text, [""])
    return _number(text)


def _number(text: str) -> Any:
    if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text):
        raise ValueError(f"The dot could be a thousands separator. Write {text.replace('.', '')} or {text}0.")
    return read_number(text)
