"""Log lines that hold no secret and no argument, and that no outsider's text can forge."""

import logging
import re
import traceback
from collections.abc import Iterator

_FRAME = re.compile(r'^  File "[^"\n]*", line \d+, in \S+$', re.MULTILINE)
# asyncio describes a failed task or callback with its arguments and its error.
_ASYNCIO_DETAIL = re.compile(r"[(<].*")


def describe(error: BaseException) -> str:
    """Give an error's type and code. Its message may quote a row, a header or a URL."""
    code = getattr(error, "sqlstate", None) or getattr(error, "sqlite_errorname", None) or getattr(error, "errno", None)
    return type(error).__name__ + (f" [{code}]" if code else "")


class DiscreetFormatter(logging.Formatter):
    """One line for each message, and tracebacks without the errors' own words."""

    def format(self, record: logging.LogRecord) -> str:
        arguments = record.args
        if isinstance(arguments, tuple):
            arguments = tuple(describe(each) if isinstance(each, BaseException) else each for each in arguments)
        if isinstance(record.msg, BaseException):
            message = describe(record.msg)
        else:
            message = str(record.msg)
        if arguments:
            message = message % arguments
        frames: list[str] = []
        if not arguments and message.startswith("Traceback"):  # Daphne formats some itself
            message, frames = "Traceback (most recent call last):", _FRAME.findall(message)
        elif record.name == "asyncio":
            message = _ASYNCIO_DETAIL.sub("", message.partition("\n")[0])
        if record.exc_info and record.exc_info[1] and not record.name.startswith("django.security"):
            frames += _traceback(record.exc_info[1])
        line = f"{self.formatTime(record)} {record.levelname} {record.name} {message}"
        return "\n".join([line.encode("unicode_escape").decode() if not line.isprintable() else line, *frames])


def _traceback(error: BaseException | None) -> Iterator[str]:
    seen: set[int] = set()
    while error and id(error) not in seen:
        yield "Caused by:" if seen else "Traceback (most recent call last):"
        seen.add(id(error))
        for frame, number in traceback.walk_tb(error.__traceback__):
            yield f'  File "{frame.f_code.co_filename}", line {number}, in {frame.f_code.co_name}'
        yield describe(error)
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
