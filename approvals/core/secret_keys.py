"""Which keys name a secret. Text under such a key is masked unless an admin says otherwise."""

import re
from functools import lru_cache

_WORDS = (
    *("password", "passwd", "passphrase", "passcode", "pwd", "secret", "token", "credential"),
    *("authorization", "authorisation", "bearer", "cookie", "jwt", "otp", "cvv", "cvc"),
)
_KINDS_OF_KEY = (
    *("api", "private", "secret", "access", "signing", "encryption", "master", "ssh", "auth", "account"),
    *("session", "subscription"),
)
_NAMES = (
    *_WORDS,
    *(f"{kind} ?key" for kind in _KINDS_OF_KEY),
    "connection ?string",
    "[a-z]+(password|token|secret)",
    "pass$",
)
_NAMES_A_SECRET = re.compile(rf"\b({'|'.join(_NAMES)})s?\b")
# A key such as `secret_name` says which secret a call acts on, and the reviewer must read that.
# Vault's `secret_id` is a secret itself.
_ONLY_ABOUT_A_SECRET = re.compile(
    r"\b(name|(?<!secret )id|type|kind|path|file|arn|count|length|limit|policy|version|scope|symbol|expiry|at)s?\Z"
)
_WORD = re.compile("[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Each name above holds one of these, unless its letters are written as escapes.
_STEMS = (*_WORDS, "key", "pass", "connection", *(f"\\u00{digit}" for digit in "4567"))
_IN_DIGITS = ("otp", "cvv", "cvc", "passcode")
_LONGEST_KEY = 200


def names_a_secret(key: str) -> bool:
    return _names_a_secret(key[-_LONGEST_KEY:])


@lru_cache(maxsize=4096)
def _names_a_secret(key: str) -> bool:
    words = " ".join(_WORD.findall(key)).lower()
    return bool(_NAMES_A_SECRET.search(words)) and not _ONLY_ABOUT_A_SECRET.search(words)


def names_a_secret_number(key: str) -> bool:
    """Other numbers under a secret's key are counts, such as `max_tokens`."""
    return key.lower().endswith(_IN_DIGITS)


def may_name_a_secret(text: str) -> bool:
    """Rule out, quickly, most text in which no key names a secret."""
    lowered = text.lower()
    return any(stem in lowered for stem in _STEMS)
