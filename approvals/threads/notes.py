"""Checking what a reviewer writes, be it on a batch, a call or a thread."""

from approvals.common.errors import ApplicationError

LONGEST = 4000


def checked_text(text: str, attr: str, *, required: bool = True) -> str:
    """Give the note as it is to be stored. `attr` names its field in an error."""
    text = text.replace("\r\n", "\n").strip()
    if required and not text:
        raise ApplicationError("blank", "Write a note.", attr)
    if len(text) > LONGEST:
        raise ApplicationError("max_length", f"A note can have at most {LONGEST:,} characters.", attr)
    return text
