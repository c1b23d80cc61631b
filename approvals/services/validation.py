"""Django's validation errors, as refusals."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError

from .errors import Refused


@contextmanager
def refusing_invalid(attr: str = NON_FIELD_ERRORS) -> Iterator[None]:
    try:
        yield
    except ValidationError as invalid:
        by_field = invalid.error_dict if hasattr(invalid, "error_dict") else {attr: invalid.error_list}
        first, *others = [
            Refused(error.code or "invalid", error.messages[0], None if name == NON_FIELD_ERRORS else name)
            for name, errors in by_field.items()
            for error in errors
        ]
        first.others = others
        raise first from None
