"""Telling a database that cannot be used for now from a fault in the console, and a full disk from both."""

import errno
import math
import time

from django.db import InterfaceError, InternalError, OperationalError

_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# PostgreSQL's codes. The last are for a server that is read-only, and for a transaction that it ended for taking long.
_DISK_FULL = "53100"
_OVER_A_LIMIT = "54"
_PASSING = ("25006", "25P03", "25P04")

disk_was_full_at = -math.inf  # The clock is `time.monotonic`. Readiness reads it.


def _code(error: BaseException) -> str:
    cause = error.__cause__ or error
    return getattr(cause, "sqlstate", None) or getattr(cause, "sqlite_errorname", None) or ""


def is_outage(error: BaseException) -> bool:
    """Say whether the same work may succeed later. This notes a full disk, since only a write can show one."""
    global disk_was_full_at
    if is_full_disk(error):
        disk_was_full_at = time.monotonic()
        return True
    if isinstance(error, InternalError):
        return _code(error) in _PASSING
    is_faulty_statement = _code(error) == "SQLITE_ERROR" or _code(error).startswith(_OVER_A_LIMIT)
    return isinstance(error, OperationalError | InterfaceError) and not is_faulty_statement


def is_full_disk(error: BaseException) -> bool:
    # SQLite reports a quota, or a limit on a file's size, as a failure to write or to grow a file.
    codes = (_DISK_FULL, "SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE")
    return _code(error) in codes or (isinstance(error, OSError) and error.errno in _NO_SPACE)


def cause_of(outage: BaseException) -> str:
    """Give one line, which quotes no row."""
    if is_full_disk(outage):
        return "the disk is full, or cannot be written to"
    return str(outage).partition("\n")[0]
