"""The errors that services raise. Each entry point shows them in its own way, and they leave nothing changed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError


class ApplicationError(Exception):
    """`attr` names the field at fault, as a dotted path such as `payload.year`."""

    status = 400
    headers: Mapping[str, str] = {}  # An HTTP reply carries these.

    def __init__(self, code: str, detail: str, attr: str | None = None) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.attr = attr
        self.others: Sequence[ApplicationError] = ()

    @property
    def errors(self) -> list["ApplicationError"]:
        """This error, and one more for each other field that is wrong."""
        return [self, *self.others]


class Forbidden(ApplicationError):
    status = 403


class NotFound(ApplicationError):
    status = 404

    def __init__(self, detail: str = "Not found.") -> None:
        super().__init__("not_found", detail)


class NoSuchAgent(NotFound):
    """An agent that someone may not use gets the same answer as one that does not exist."""

    def __init__(self) -> None:
        super().__init__("No agent has this slug.")


class Conflict(ApplicationError):
    status = 409


class TooLarge(ApplicationError):
    status = 413


class RequestTooLarge(TooLarge):
    def __init__(self, limit: int) -> None:
        super().__init__("request_too_large", f"The request is larger than {limit:,} bytes.")


class TooManyRequests(ApplicationError):
    status = 429

    def __init__(self, code: str, detail: str, retry_after: int) -> None:
        super().__init__(code, detail)
        self.headers = {"Retry-After": str(retry_after)}


class KeyReused(ApplicationError):
    status = 422


class DatabaseUnavailable(ApplicationError):
    """The one error after which something may have changed, because a connection can drop just after its commit."""

    status = 503

    def __init__(self, detail: str) -> None:
        super().__init__("database_unavailable", detail)
        self.headers = {"Retry-After": "5"}


def raise_all(errors: Sequence[ApplicationError]) -> None:
    if errors:
        errors[0].others = errors[1:]
        raise errors[0]


@contextmanager
def as_application_error(attr: str = NON_FIELD_ERRORS) -> Iterator[None]:
    """Turn Django's `ValidationError` into an `ApplicationError`. `attr` is for an error that names no field."""
    try:
        yield
    except ValidationError as invalid:
        if hasattr(invalid, "error_dict"):
            by_field = invalid.error_dict
        else:
            by_field = {attr: invalid.error_list}
        raise_all(
            [
                ApplicationError(error.code or "invalid", error.messages[0], None if name == NON_FIELD_ERRORS else name)
                for name, errors in by_field.items()
                for error in errors
            ]
        )
