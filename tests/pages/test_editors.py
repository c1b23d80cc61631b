"""What an editor reads back from a browser."""

import json
from html.parser import HTMLParser

import pytest
from django.http import QueryDict
from django.template.loader import render_to_string
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.core.values import same
from approvals.models import Item
from approvals.web.display import values
from approvals.web.editors.editor import Editor

TEXT = st.text(st.characters() | st.sampled_from("\r\n\t\0\ud800\u202e <&\"'."), max_size=8)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT
KEYWORDS = st.sampled_from(
    ["type", "properties", "items", "required", "enum", "const", "default", "anyOf", "oneOf", "$ref", "title", "a"]
)
TYPES = st.sampled_from(["object", "array", "string", "integer", "boolean", "null", "#", "#/items", "#/anyOf/x"])
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def json_values(keys, leaves):
    return st.recursive(leaves, lambda each: st.lists(each, max_size=3) | st.dictionaries(keys, each, max_size=4))


class Untouched(HTMLParser):
    """What a browser would post for an editor that nobody has typed in."""

    def __init__(self, editor):
        super().__init__()
        self.data, self.name, self.text = QueryDict(mutable=True), None, None
        self.feed(render_to_string("web/thread/editor.html", {"editor": editor, "item": editor.item}))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.name, self.text = attributes.get("name", self.name), "" if tag == "textarea" else None
        is_box = tag == "input" and attributes["type"] in ("text", "hidden")
        if is_box or attributes.keys() & {"checked", "selected"}:
            self.data.appendlist(self.name, attributes["value"])

    def handle_data(self, data):
        if self.text is not None:
            self.text += data

    def handle_endtag(self, tag):
        if tag == "textarea":
            self.data.appendlist(self.name, self.text.removeprefix("\n").replace("\n", "\r\n"))


def call_with(arguments):
    return Item(kind="approval", argument_sources={"stream": json.dumps(arguments)})


@seeded
@given(st.dictionaries(TEXT, json_values(TEXT, SCALARS), max_size=5))
def test_an_editor_that_nobody_touches_changes_nothing(arguments):
    item = call_with(arguments)
    editor = Editor.posted(item, Untouched(Editor(item)).data)
    assert same(editor.value(), item.arguments)
    assert not editor.has_errors


@seeded
@given(st.dictionaries(KEYWORDS, json_values(KEYWORDS, TYPES | SCALARS), max_size=4))
def test_any_schema_gives_an_editor_that_reads_back_what_it_shows(schema):
    shown = Editor(Item(kind="question", response_schema=schema))
    read = Editor.posted(shown.item, Untouched(shown).data)
    assert repr(read.root.value()) == repr(shown.root.value())


def test_wide_arguments_never_make_more_fields_than_a_form_may_post():
    steps = [{"status": "enabled"}] * 600
    wide = {str(outer): {str(inner): inner for inner in range(40)} for outer in range(40)}
    for arguments in ({"steps": steps}, wide):
        assert sum(len(each) for _, each in Untouched(Editor(call_with(arguments))).data.lists()) < 1000


def test_a_schema_that_holds_itself_ends_in_a_json_box():
    schema = {"properties": {name: {"$ref": "#"} for name in "abcdefghij"}}
    assert len(list(Editor(Item(kind="question", response_schema=schema)).root.walk())) < 300


@pytest.mark.parametrize(
    ("typed", "number"),
    [("0", 0), ("+5", 5), (" 007 ", 7), (".5", 0.5), ("\u22121.50", -1.5), ("\uff11\uff12", 12), ("1e3", 1000.0)],
)
def test_numbers_are_read_as_people_type_them(typed, number):
    editor = Editor.posted(call_with({"sum": 1}), sum_typed_as(typed))
    assert editor.value() == {"sum": number}


@pytest.mark.parametrize(
    "typed", ["", "1,5", "1 000", "$5", "NaN", "1e999", "0.12345678901234567890123", "10²", "9" * 5000]
)
def test_a_number_that_would_take_a_guess_is_refused(typed):
    editor = Editor.posted(call_with({"sum": 1}), sum_typed_as(typed))
    editor.value()
    assert editor.root.children[0].errors


def sum_typed_as(typed):
    data = QueryDict(mutable=True)
    data["value-0"] = typed
    return data


@pytest.mark.parametrize("text", ["[" * 5000 + "]" * 5000, "[" * 90 + "]" * 90, json.dumps(list(range(5000))), "{oops"])
def test_arguments_too_odd_for_a_tree_are_shown_whole_as_text(text):
    shown = values.arguments(text).html.partition('<pre class="code">')[2].partition("</pre>")[0]
    assert "".join(shown.split()) == "".join(text.split())
