"""Finding the console's own token in what a client sends, so that it never reaches an agent."""

import base64
import re
from collections.abc import Mapping

# One ASCII character, as JSON inside JSON, a URL or HTML may spell it.
_ESCAPE = re.compile(r"(?:\\u00|%|&#x)([0-7][0-9a-f]);?|&#([0-9]{2,3});", re.IGNORECASE)


def is_in(text: str, headers: Mapping[str, str]) -> bool:
    """Whether the text holds the token of the request with these headers: plainly, escaped or in Base64."""
    secret = headers["Authorization"].split()[-1].rpartition(".")[2]  # what precedes the dot is its public id
    # Each level of nesting doubles the backslashes.
    unescaped = _ESCAPE.sub(_character, re.sub(r"\\{2,}", r"\\", text))
    return secret in text or any(spelling in unescaped for spelling in (secret, *_in_base64(secret)))


def _character(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16) if escape[1] else int(escape[2]))


def _in_base64(secret: str) -> list[str]:
    """Base64 works in threes of bytes, so there are three spellings. Their ends depend on the text around them."""
    return [base64.b64encode(b" " * offset + secret.encode()).decode()[4:-4] for offset in range(3)]
