"""Parts of a thread's page that are drawn again only when they have changed."""

import hashlib
from typing import Any


def revision(*facts: Any) -> str:
    """A name for one state of a piece. The page sends those that it holds, and gets only stubs for them."""
    return hashlib.blake2b(repr(facts).encode(), digest_size=8).hexdigest()
