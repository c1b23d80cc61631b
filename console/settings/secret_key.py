import secrets
from pathlib import Path

from filelock import FileLock


def stored_secret_key(folder: Path) -> str:
    """The folder's key, generated on first use and readable only by its owner."""
    path = folder / "secret_key"
    if not path.exists():
        with FileLock(folder / "secret_key.lock"):
            if not path.exists():
                draft = path.with_suffix(".new")
                draft.touch(mode=0o600)
                draft.write_text(secrets.token_urlsafe(50))
                draft.replace(path)
    return path.read_text().strip()
