"""The key that encrypts stored secrets and signs logins, and the older keys that still open them."""

import os
import secrets
from pathlib import Path

from filelock import FileLock


def secret_keys(folder: Path) -> list[str]:
    """List the key in use, and then each that stored data may have been encrypted with."""
    stored = folder / "secret_key"
    given = os.environ.get("CONSOLE_SECRET_KEY", "")
    old = os.environ.get("CONSOLE_OLD_SECRET_KEYS", "").split(",")
    # Spaces around a key are no part of it, but data that was encrypted with them must still open.
    keys = [given.strip() or _stored_key(stored), *(each.strip() for each in old), given, *old]
    if given.startswith("$"):
        # Release 0.1 took such a key for a variable's name, and without that variable it used the folder's key.
        keys.append(os.environ.get(given.lstrip("$"), ""))
        if stored.exists():
            keys.append(_stored_key(stored))
    return [key for key in dict.fromkeys(keys) if key.strip()]


def _stored_key(path: Path) -> str:
    """Read the folder's key. It is generated on first use, and only its owner can read it."""
    if not path.exists():
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                draft = path.with_suffix(".new")
                draft.touch(mode=0o600)
                draft.write_text(secrets.token_urlsafe(50))
                draft.replace(path)
    return path.read_text().strip()
