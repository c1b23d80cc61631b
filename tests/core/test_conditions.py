"""A condition means the same however it is spelled, and means what CEL's specification says."""

import pytest
from cel_expr_python import cel
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.review.rules.conditions import compiled
from approvals.review.rules.rule import Rule
from approvals.review.rules.ruling import rule_on

ACCOUNT_IS_17 = [
    "args.account == 17",
    'tool == "refund" && args.account == 17',
    "(args.account) == (17)",
    "((args.account == 17))",
    "args['account'] == 17",
    "args.account == 17 // it is frozen",
    "// frozen\nargs.account\n  == 0x11",
    "17 == args.account",
    "17.0 == args.account",
    "args.account == 17 || args.account == 18",
    "false || args.account == 17",
    "!(args.account != 17)",
    "args.account in [17, 18]",
    "args.account in [17, 18,]",
    "args.account in {17: true}",
    "17 in [args.account]",
    "[args.account] == [17]",
    '{"a": args.account} == {"a": 17}',
    "[17, 18].exists(frozen, frozen == args.account)",
    "[args.account].filter(each, each == 17).size() > 0",
    "args.account == 17 ? true : false",
    "args.account >= 17 && args.account <= 17",
    "has(args.account) && args.account == 17",
]


def verdict(when, arguments):
    """What becomes of a call under a rule that rejects it, before one that approves everything."""
    rules = [Rule({"name": "no", "then": "reject", "when": when}), Rule({"name": "yes", "then": "approve"})]
    assert rules[0].problem == ""
    return rule_on(rules, "refund", arguments, "").then


@pytest.mark.parametrize("when", ACCOUNT_IS_17)
def test_a_value_of_another_kind_goes_to_people_in_every_spelling(when):
    assert [verdict(when, {"account": each}) for each in (17, 17.0, 99)] == ["reject", "reject", "approve"]
    assert {verdict(when, {"account": each}) for each in ("17", [17], {"id": 17}, True, None)} == {"review"}


@pytest.mark.parametrize(
    ("when", "arguments", "then"),
    [
        ("args.id == 17 && args.kind == 'a'", {"id": "17", "kind": "b"}, "approve"),
        ("args.kind == 'a' && args.id == 17", {"id": "17", "kind": "b"}, "approve"),
        ("args.id == 17 || args.kind == 'a'", {"id": "17", "kind": "a"}, "reject"),
        ("args.a == args.b", {"a": 1, "b": "1"}, "review"),
        ("args.a == args.b", {"a": None, "b": 1}, "review"),
        ("17 in args.ids", {"ids": ["17"]}, "review"),
        ("'a' in args.tags", {"tags": "a"}, "review"),
        ("args.lines.exists(line, line.id == 17)", {"lines": [{"id": 1}, {"id": "17"}]}, "review"),
        ('args.of["an id"] == 17', {"of": {"an id": "17"}}, "review"),
        ("args.id == null", {"id": None}, "reject"),
        ("args.id == null", {"id": "17"}, "approve"),
        ("(null) != args.id", {"id": 17}, "reject"),
        ("args.id in [null, 17]", {"id": 18}, "approve"),
        ("args.id in [null, 17]", {"id": None}, "reject"),
        ("!has(args.ticket)", {"ticket": None}, "review"),
        ("!('ticket' in args)", {"ticket": None}, "review"),
        ("!has(args.ticket) || args.ticket == null", {"ticket": None}, "reject"),
        ("type(args.id) != string", {"id": 17}, "reject"),
        ("double(args.id) > 5", {"id": "5.5"}, "reject"),
        ('args.note == "a == 1 // b"', {"note": "a == 1 // b"}, "reject"),
    ],
)
def test_a_doubt_counts_only_where_it_could_change_the_answer(when, arguments, then):
    assert verdict(when, arguments) == then


@pytest.mark.parametrize(
    ("when", "arguments", "then"),
    [
        ('duration(args.ttl) > duration("1h")', {"ttl": "3months"}, "review"),
        ('duration(args.ttl) > duration("1h")', {"ttl": "1h 30m"}, "review"),
        ('duration(args.ttl) > duration("1h")', {"ttl": "1h30m"}, "reject"),
        ("args.a != args.b", {"a": 10**20, "b": 10**20 + 1}, "review"),
        ("args.a != args.b", {"a": 2**53, "b": 2**53 + 1}, "reject"),
        (r'!args.name.matches("^\\w+$")', {"name": "жук"}, "reject"),
        (r'!args.name.matches("^\\d+$")', {"name": "٤٢"}, "reject"),
        ("size(args.name) == 2", {"name": "日本"}, "reject"),
        ("timestamp(args.t).getHours() == 0", {"t": "2026-01-01T02:00:00+02:00"}, "reject"),
        ('args.to != "a@shop.example"', {"to": "a@shop.example\0@evil.example"}, "review"),
        ("args.a == 1", {"a": 2, "\ud800": 1}, "review"),
        ("args.a.all(x, args.a.all(y, x == y))", {"a": [1] * 1000}, "review"),
    ],
)
def test_the_answer_is_the_specifications_or_is_left_to_people(when, arguments, then):
    assert verdict(when, arguments) == then


@pytest.mark.parametrize(
    ("when", "words"),
    [
        ('has(args["dry-run"])', '"name" in args'),
        ("args.a.existsOne(x, x)", "no function existsOne"),
        ("args.a.contains(1)", "uses contains on a kind of value"),
        ("(" * 100 + "true" + ")" * 100, "nested too deeply"),
        ("matches(args.a, args.b)", "in quotes"),
    ],
)
def test_a_refused_condition_says_why_and_sends_calls_to_people_if_it_was_stored(when, words):
    stored = Rule({"name": "old", "then": "approve", "when": when})
    assert words in stored.problem
    ruling = rule_on([stored, Rule({"name": "yes", "then": "approve"})], "refund", {"a": 1}, "")
    assert (ruling.then, ruling.failed) == ("review", stored)


def test_an_argument_is_checked_only_if_its_value_is_looked_at():
    when = 'args.a < 5 && has(args.b) && args.b != null && args["c"].d.startsWith("x") && size(args) == 3'
    assert compiled(when).checked_arguments == {("a",), ("c", "d")}


def joined(parts, *operators):
    pairs = st.tuples(parts, st.sampled_from(operators), parts)
    return pairs.map(" ".join) | pairs.map(lambda each: f"({' '.join(each)})")


def logic(inner):
    choice = st.builds("({} ? {} : {})".format, inner, inner, inner)
    return joined(inner, "&&", "||") | st.builds("!({})".format, inner) | choice


NUMBERS = st.recursive(
    st.sampled_from(["1", "-2", "7", "args.n", "- args.n", "[3, 4][1]", "{'k': 5}.k", "size('ab')"]),
    lambda inner: joined(inner, "+", "-", "*", "/", "%"),
    max_leaves=4,
)
COMPARISONS = joined(NUMBERS, "==", "!=", "<", ">=") | st.sampled_from(["true", "false", "!true", "args.n in [3]"])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.recursive(COMPARISONS, logic, max_leaves=5))
def test_where_all_kinds_agree_the_answer_is_plain_cels(when):
    plain = cel.NewEnv(variables={"args": cel.Type.DYN}).compile(when).eval(data={"args": {"n": 3}}).value()
    assert verdict(when, {"n": 3}) == {True: "reject", False: "approve"}.get(plain, "review")
