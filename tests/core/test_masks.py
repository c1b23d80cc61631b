import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from approvals.core.masks import MASK, Masks, Place
from approvals.core.secret_keys import may_name_a_secret, names_a_secret
from approvals.core.unmasking import Source, unmasked

KEYS = st.sampled_from(["a", "b", "password", "token"]) | st.text(max_size=3)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=20) | st.just('{"token": "inside"}'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=10,
)


def knowing(arguments, **description):
    masks = Masks({"tool": description}, [], b"key")
    return masks.with_secrets(masks.secrets_in(Place("tool", arguments)))


def shown(text, **description):
    return MASK.sub("#", knowing(text, **description).arguments_text(text, "tool"))


@pytest.mark.parametrize(
    "key",
    [
        "password",
        "new_secret",
        "apiKey",
        "APIKey",
        "X-API-KEY",
        "apikey",
        "Authorization",
        "private_key",
        "accessToken",
        "DB_PASSWORD2",
        "dbpassword",
        "secret_id",
        "credentials",
        "password_confirmation",
        "aws_secret_access_key",
        "connectionString secretkey db_pass",
    ],
)
def test_these_keys_name_a_secret(key):
    assert names_a_secret(key)
    assert may_name_a_secret(key)


@pytest.mark.parametrize(
    "key",
    [
        "key",
        "keyword",
        "author",
        "secretary",
        "tokenizer",
        "idempotency_key",
        "secret_name",
        "api_key_id",
        "token_type",
        "passenger",
    ],
)
def test_these_keys_do_not(key):
    assert not names_a_secret(key)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"n": 1.50,  "token":"a", "token": "b"}', '{"n": 1.50,  "token":"#", "token": "#"}'),
        ('{"pa\\u0073sword": "a"}', '{"pa\\u0073sword": "#"}'),
        ('{"max_tokens": 100, "token": "", "secret": null}', '{"max_tokens": 100, "token": "", "secret": null}'),
        ('{"otp": 123456, "card_cvv": 123}', '{"otp": "#", "card_cvv": "#"}'),
        ('{"secrets": ["a", {"b": "c"}], "d": "e"}', '{"secrets": ["#", {"b": "#"}], "d": "e"}'),
        ('{"a": "b", "token": "still com', '{"a": "b", "token": "#"'),
        ("{'token': 'it\\'s', 'a': 'b'}", "{'token': \"#\", 'a': 'b'}"),
        ('{"body": "{\\"token\\": \\"a\\"}"}', '{"body": "{\\"token\\": \\"#\\"}"}'),
    ],
)
def test_the_rest_stays_as_it_was_written(text, expected):
    assert shown(text) == expected


def test_the_deepest_setting_wins():
    text = '{"a": {"b": 1, "c": "d", "token": "e"}, "token": "f", "g": [{"token": "h"}]}'
    expected = '{"a": {"b": "#", "c": "d", "token": "#"}, "token": "f", "g": [{"token": "#"}]}'
    assert shown(text, mask=["a"], unmask=["a.c", "token"]) == expected


def test_a_short_secret_is_masked_elsewhere_only_under_its_key():
    masks = knowing({"password": "hunter2"})
    assert MASK.sub("#", masks.said("hunter2 {'password': 'hunter2'}")) == "hunter2 {'password': \"#\"}"


def test_a_writer_cannot_guess_a_secret_letter_by_letter_and_a_cut_stream_shows_none_of_it():
    masks = knowing({"token": "Bearer sk-live-0123456789"})
    assert masks.said("sk-live-01234") == "sk-live-01234"
    assert [MASK.sub("#", masks.reported(f"It is {'sk-live-0123456789'[:n]}")) for n in (6, 13, 18)] == ["It is #"] * 3


@given(st.dictionaries(KEYS, VALUES, max_size=4))
def test_what_is_shown_comes_back_true(arguments):
    masked = knowing(arguments).arguments(arguments, "tool")
    source = Source(arguments, masked)
    assert unmasked(json.loads(json.dumps(masked)), [source], source) == arguments


@given(st.text(alphabet="{}[]\"'\\:, au01token", max_size=60))
def test_any_text_can_be_masked(text):
    masks = knowing({"token": "tokentokentoken"})
    assert "tokentokentoken" not in masks.reported(text) + masks.arguments_text(text, "tool")


@pytest.mark.parametrize(
    "text",
    [
        'API returned "{"api_key": "hunter2"}"',
        "{ user: 'ann', api_key: 'hunter2', home: https://shop.test }",
        '[WARN 3.5" disk] {5" too} {"token":"hunter2"}',
        "Got {'token': b'hunter2'}",
        'It said "[{\\"token\\": \\"hunter2\\"}]".',
    ],
)
def test_a_result_is_masked_however_it_prints_an_object(text):
    assert "hunter2" not in knowing(text).result(text, "tool")
    assert knowing(text).learnt


@pytest.mark.parametrize(
    "spelling", ["wJalr/K7%2BbPx%20%3CY%3E", "wJalr%2FK7%2BbPx+%3CY%3E", "wJalr/K7+bPx \\u003cY\\u003e"]
)
def test_a_known_secret_is_masked_in_common_escapes(spelling):
    assert MASK.fullmatch(knowing({"token": "wJalr/K7+bPx <Y>"}).said(spelling))


def test_a_secret_that_repeats_itself_is_masked_in_linear_time():
    text = json.dumps({"token": "A" * 200_000, "start": "A" * 100_000})
    began = time.process_time()
    assert "A" * 200_000 not in knowing(text).result(text, "tool")
    assert time.process_time() - began < 5
