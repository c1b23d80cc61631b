"""A data folder for one command, which no variable can point at real data."""

import atexit
import os
import shutil
import tempfile


def use_a_temporary_folder(name: str, *, keeping: tuple[str, ...] = ()) -> None:
    """Call this before the settings are read. It drops each variable whose name does not begin with one to keep."""
    own = [each for each in os.environ if each.startswith("CONSOLE_") or each in ("DATABASE_URL", "REDIS_URL")]
    for variable in own:
        if not variable.startswith(keeping):
            del os.environ[variable]
    os.environ["CONSOLE_DATA_DIR"] = tempfile.mkdtemp(prefix=f"approval-console-{name}-")
    atexit.register(shutil.rmtree, os.environ["CONSOLE_DATA_DIR"], ignore_errors=True)
