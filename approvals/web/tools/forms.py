"""The form in which an admin describes one tool."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.http import QueryDict

from approvals.agents import descriptions
from approvals.common.errors import ApplicationError
from approvals.core.tools import Description, Format
from approvals.core.values import Json

MOST_ARGUMENTS = 150
_LINK = "link"
_FORMATS = [("", "As it is"), (Format.HTML, "HTML"), (Format.CODE, "Code"), (Format.DIFF, "A diff"), (_LINK, "A link")]


class ArgumentForm(forms.Form):
    path = forms.CharField(label="Another argument", required=False)
    is_subject = forms.BooleanField(label="Identifies what the call acts on", required=False)
    show = forms.ChoiceField(label="Show it", choices=_FORMATS, required=False)
    link = forms.CharField(label="Link", required=False)
    masking = forms.ChoiceField(label="Mask it", required=False)

    def __init__(self, **options: Any) -> None:
        super().__init__(**options, label_suffix="")
        path = self["path"].value() or ""
        if Description().masks_under(tuple(path.split("."))):
            by_default = "Automatic (masked)"
        else:
            by_default = "Automatic (shown)"
        self.fields["masking"].choices = [("", by_default), ("mask", "Always"), ("unmask", "Never")]  # type: ignore[attr-defined]
        self.fields["link"].widget.attrs["placeholder"] = f"https://shop.example.com/orders/{{{path or 'order'}}}"
        self.fields["path"].widget.attrs["placeholder"] = "Such as customer.iban"

    def clean(self) -> None:
        chosen = self.cleaned_data
        if chosen.get("show") == _LINK and "://" not in chosen.get("link", ""):
            self.add_error("link", "Give the link's whole address, beginning with https://.")
        if not chosen.get("path") and (chosen.get("is_subject") or chosen.get("show") or chosen.get("masking")):
            self.add_error("path", "Name the argument.")
        elif chosen.get("path") and not descriptions.is_a_path(chosen["path"]):
            self.add_error("path", descriptions.HOW_TO_NAME)


_Arguments = forms.formset_factory(ArgumentForm, max_num=MOST_ARGUMENTS + 1, absolute_max=MOST_ARGUMENTS + 1)


class ToolForm(forms.Form):
    title = forms.CharField(
        required=False, help_text="It heads the card and the inbox row. Put an argument's name in braces for its value."
    )
    caution = forms.CharField(required=False, help_text="Reviewers read it on every card of this tool.")

    def __init__(self, data: QueryDict | None, tool: str, stored: Description, seen: Sequence[str]) -> None:
        super().__init__(data, initial={"title": stored.title, "caution": stored.caution}, label_suffix="")
        self._tool = tool
        self.fields["caution"].widget.attrs["placeholder"] = "Such as: This cannot be undone."
        paths = list(dict.fromkeys([*stored.subject, *stored.show, *stored.mask, *stored.unmask]))
        paths = list(dict.fromkeys([*seen[: max(MOST_ARGUMENTS - len(paths), 0)], *paths]))
        initial = None if data else [_as_stored(path, stored) for path in paths]
        self.arguments = _Arguments(data, initial=initial, prefix="argument")

    def description(self) -> Json | None:
        """Give the description as it would be stored, or None if the form has errors."""
        if not all([self.is_valid(), self.arguments.is_valid()]):
            return None
        rows = [row for row in self.arguments if row.cleaned_data.get("path")]
        chosen = [row.cleaned_data for row in rows]
        described = {
            **self.cleaned_data,
            "subject": [each["path"] for each in chosen if each["is_subject"]],
            "show": {each["path"]: _how_to_show(each) for each in chosen if each["show"]},
            "mask": [each["path"] for each in chosen if each["masking"] == "mask"],
            "unmask": [each["path"] for each in chosen if each["masking"] == "unmask"],
        }
        try:
            return dict(descriptions.checked_tools({self._tool: described}).get(self._tool, {}))
        except ApplicationError as error:
            for each in error.errors:
                self._place(each, rows)
        return None

    def _place(self, error: ApplicationError, rows: Sequence[ArgumentForm]) -> None:
        place = (error.attr or "").removeprefix(f"tools.{self._tool}.")
        for row in rows:
            if place == f"show.{row.cleaned_data['path']}":
                row.add_error("link", error.detail)
                return
        self.add_error(place if place in self.fields else None, error.detail)


def _how_to_show(chosen: Json) -> str:
    if chosen["show"] == _LINK:
        return str(chosen["link"])
    return str(chosen["show"])


def _as_stored(path: str, stored: Description) -> Json:
    row = {"path": path, "is_subject": path in stored.subject, "show": stored.show.get(path, "")}
    if row["show"] and row["show"] not in list(Format):
        row |= {"show": _LINK, "link": row["show"]}
    if path in stored.mask:
        row["masking"] = "mask"
    elif path in stored.unmask:
        row["masking"] = "unmask"
    return row
