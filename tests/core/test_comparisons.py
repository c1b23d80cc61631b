"""Conditions as lists of comparisons, which the rule form shows and writes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.core.rules.comparisons import Comparison, as_condition, leaves, read_condition
from approvals.core.rules.overlaps import contradict, hidden_by, partly_approved_by
from approvals.core.rules.rule import Rule
from approvals.core.rules.ruling import rule_on

TEXT = st.text(st.characters(exclude_categories=["Cs"], min_codepoint=1), max_size=12)
VALUES = TEXT | st.booleans() | st.integers(-(10**15), 10**15) | st.integers(-(10**8), 10**8).map(lambda n: n / 100)


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(TEXT, VALUES, min_size=1, max_size=4))
def test_a_condition_made_from_a_call_matches_it_and_reads_back_the_same(arguments):
    comparisons = [Comparison(path, "==", value) for path, value in leaves(arguments)]
    condition = as_condition(comparisons)
    assert read_condition(condition) == comparisons
    rule = Rule({"name": "same", "then": "approve"} | ({"when": condition} if condition else {}))
    assert rule_on([rule], "tool", arguments, "").then == "approve"


@pytest.mark.parametrize(
    "condition", ["args.a < 1 || args.b < 1", "!(args.a < 1)", "args.a < 1 + 2", "args.a < args.b"]
)
def test_more_than_comparisons_is_never_shown_as_comparisons(condition):
    assert read_condition(condition) is None


@pytest.mark.parametrize(
    ("earlier", "later", "is_hidden"),
    [
        ({}, {"tool": "refund"}, True),
        ({"tool": "re*"}, {"tool": "refund"}, True),
        ({"tool": "refund"}, {"tool": "re*"}, False),
        ({"when": "args.a <= 100"}, {"when": "args.a < 50 && args.b == 1"}, True),
        ({"when": "args.a < 100"}, {"when": "args.a <= 100"}, False),
        ({"when": "args.a > 1"}, {"when": "args.b > 2"}, False),
    ],
)
def test_a_rule_is_called_hidden_only_where_that_is_certain(earlier, later, is_hidden):
    first, second = (Rule({"name": "a", "then": "review"} | each) for each in (earlier, later))
    assert (hidden_by(second, [first]) is first) == is_hidden


@pytest.mark.parametrize(
    ("approves", "stops", "is_pointed_out"),
    [
        ("args.a <= 50", "args.account == 'A'", True),
        ("args.a <= 50", "args.a > 20 || args.b", True),
        ("args.a <= 50", "args.a > 50", False),
        ("args.a in [1, 2]", "args.a == 3", False),
        ("args.a <= 50 && args.account == 'A'", "args.account == 'A'", False),
    ],
)
def test_an_earlier_approval_is_pointed_out_unless_it_is_apart_or_an_exception(approves, stops, is_pointed_out):
    first = Rule({"name": "a", "then": "approve", "when": approves})
    assert (
        partly_approved_by(Rule({"name": "b", "then": "reject", "when": stops}), [first]) is first
    ) == is_pointed_out


@pytest.mark.parametrize(
    ("condition", "never"), [("args.a > 5 && args.a < 2", True), ("args.a >= 5 && args.a <= 5", False)]
)
def test_a_range_with_nothing_in_it_is_pointed_out(condition, never):
    assert contradict(Rule({"name": "a", "then": "approve", "when": condition})) == never


@pytest.mark.parametrize(
    ("rejects", "arguments", "then"),
    [
        ("args.id == 17", {"id": "17"}, "review"),
        ("args.id in ['A']", {"id": ["A"]}, "review"),
        ('args.of["an id"] == 17', {"of": {"an id": "17"}}, "review"),
        ("args.id != 17", {"id": None}, "review"),
        ("args.id == 17", {"id": 17.0}, "reject"),
        ("args.id == 17", {"id": None}, "approve"),
        ("args.id == 17 && args.kind == 'a'", {"id": "17", "kind": "b"}, "approve"),
    ],
)
def test_a_value_of_another_kind_does_not_slip_past_a_rule(rejects, arguments, then):
    rules = [Rule({"name": "no", "then": "reject", "when": rejects}), Rule({"name": "yes", "then": "approve"})]
    assert rule_on(rules, "tool", arguments, "").then == then


def test_no_rule_approves_a_call_to_a_tool_without_a_name():
    assert rule_on([Rule({"name": "yes", "then": "approve"})], "", {}, "").then == "review"
