"""Why a service refused. A refusal changes nothing, and each door shows it in its own way."""

from collections.abc import Sequence


class Refused(Exception):
    status = 400

    def __init__(self, code: str, detail: str, attr: str | None = None, others: Sequence["Refused"] = ()) -> None:
        super().__init__(detail)
        self.code, self.detail, self.attr, self.others = code, detail, attr, others

    @property
    def errors(self) -> list["Refused"]:
        """One for each field that is wrong. `attr` is a dotted path, such as `payload.year`."""
        return [self, *self.others]


class Forbidden(Refused):
    status = 403


class NotFound(Refused):
    status = 404

    def __init__(self, detail: str = "Not found.") -> None:
        super().__init__("not_found", detail)


class Conflict(Refused):
    status = 409


class TooLarge(Refused):
    status = 413

    def __init__(self, limit: int) -> None:
        super().__init__("request_too_large", f"The request is larger than {limit:,} bytes.")


class KeyReused(Refused):
    status = 422


class DatabaseUnavailable(Refused):
    """The one refusal that may have changed something: a connection can drop just after its commit."""

    status = 503

    def __init__(self) -> None:
        detail = (
            "The database failed, so this may or may not have been applied. Repeat it with the same Idempotency-Key."
        )
        super().__init__("database_unavailable", detail)
