import pytest

from approvals.core.strict_json import read_json


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_json_is_read_as_editors_and_shells_save_it(encoding):
    assert read_json('{"é": 9007199254740993,\r\n "n": 0.1}\r\n'.encode(encoding)) == {"é": 9007199254740993, "n": 0.1}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{\u201ca\u201d: 1}", "straight double quotes"),
        ('{"a": 1,}', "comma"),
        ('{"a": True}', "lower case"),
        ('{"a": 1, "a": 2}', "twice"),
        ('{"a": NaN}', "NaN"),
        ("1e999", "exactly"),
        ("9007199254740993.0", "exactly"),
        ("```json\n{}\n```", "Remove the ```"),
        ("0.12345678901234567890123", "exactly"),
        ("[" * 101 + "]" * 101, "100 levels"),
        ("[" * 100_000, "100 levels"),
        (b'"caf\xe9"', "UTF-8"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_what_would_take_a_guess_is_refused_with_the_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        read_json(text)
