"""The name that an application gives for its end user. The console cannot check it, and shows whose word it is."""

import unicodedata

from .erasure import ERASED
from .votes import is_a_rule

LONGEST_NAME = 254  # An email address can be this long.


def read_name(given: str) -> str:
    """Give the name as it is stored, which is empty for nobody. It raises `ValueError`."""
    name = " ".join(unicodedata.normalize("NFC", given).split())
    # A joiner is part of the spelling of Persian and Indic names.
    if len(name) > LONGEST_NAME or not name.replace("\u200c", "").replace("\u200d", "").isprintable():
        raise ValueError(f"Give a name of at most {LONGEST_NAME} characters, with no invisible ones.")
    if is_a_rule(name):
        raise ValueError("A name cannot begin with “rule:”, which marks a rule's votes.")
    if name == ERASED:
        raise ValueError(f"{ERASED} stands for a name that was erased.")
    return name


def shown_name(end_user: str | None, username: str) -> str:
    if end_user:
        return f"{end_user}, through {username}"
    return username


def comparable(name: str) -> str:
    """Give a form that is equal for two names that differ only in letter case, or in how their letters are encoded."""
    return "".join(filter(str.isprintable, unicodedata.normalize("NFKC", name))).casefold()
