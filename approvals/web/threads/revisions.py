"""Parts of a thread's page that are drawn again only when they have changed."""

import hashlib
from typing import Any


def revision(*facts: Any) -> str:
    """Give a name for one state of a card, chip or message.

    The page sends those that it has, and gets them back empty.
    """
    return hashlib.blake2b(repr(facts).encode(), digest_size=8).hexdigest()
