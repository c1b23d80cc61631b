"""Conditions as lists of comparisons, which the rule form shows and writes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.core.values import same
from approvals.review.rules.comparisons import Comparison, as_condition, condition_for_only, path_of, read_condition
from approvals.review.rules.overlaps import contradict, hidden_by, partly_approved_by
from approvals.review.rules.rule import Rule
from approvals.review.rules.ruling import rule_on

TEXT = st.text(st.characters(exclude_categories=["Cs"], min_codepoint=1), max_size=12)
SCALARS = TEXT | st.booleans() | st.integers(-(10**15), 10**15) | st.integers(-(10**8), 10**8).map(lambda n: n / 100)
VALUES = SCALARS | st.none() | st.lists(SCALARS, max_size=2) | st.dictionaries(TEXT, SCALARS, max_size=2)
ARGUMENTS = st.dictionaries(TEXT, VALUES, max_size=3)


@settings(derandomize=True, deadline=None)
@given(ARGUMENTS, ARGUMENTS)
def test_a_condition_made_from_a_call_matches_it_and_no_other(arguments, changes):
    condition = condition_for_only(arguments)
    rule = Rule({"name": "same", "then": "approve", "when": condition})
    assert rule_on([rule], "tool", arguments, "").then == "approve"
    for other in (arguments | changes, changes, dict.fromkeys(arguments, "other")):
        assert same(other, arguments) or rule_on([rule], "tool", other, "").then == "review"
    if comparisons := read_condition(condition):
        assert as_condition(comparisons) == condition


@pytest.mark.parametrize("condition", ["(args['a']) <= 5 // small", "5 >= args.a", "((5.0 >= (args.a)))"])
def test_a_comparison_reads_the_same_in_any_spelling(condition):
    assert read_condition(condition) == [Comparison("args.a", "<=", 5)]


@pytest.mark.parametrize("name", ["ticket", "dry-run", "in"])
def test_is_given_can_be_said_of_any_name_and_never_of_null(name):
    given = Comparison(path_of(name), "has")
    assert read_condition(given.cel) == [given]
    rules = [Rule({"name": "no", "then": "reject", "when": given.cel}), Rule({"name": "yes", "then": "approve"})]
    verdicts = [rule_on(rules, "tool", arguments, "").then for arguments in ({name: False}, {name: None}, {})]
    assert verdicts == ["reject", "approve", "approve"]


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


def test_no_rule_approves_a_call_to_a_tool_without_a_name():
    assert rule_on([Rule({"name": "yes", "then": "approve"})], "", {}, "").then == "review"
