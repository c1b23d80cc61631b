"""Conditions as lists of comparisons, which the rule form shows and writes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.core.rules.comparisons import Comparison, as_condition, hidden_by, leaves, read_condition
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
