"""The bodies of requests and of refusals, which REST and the gateway share."""

import logging
from typing import IO

from django.conf import settings
from django.http import HttpRequest
from django.utils.text import Truncator

from approvals.core.values import Json

from . import outages
from .errors import ApplicationError, DatabaseUnavailable, RequestTooLarge

logger = logging.getLogger(__name__)

_MOST_ERRORS = 50
_LONGEST_DETAIL = 1000


def error_body(error: ApplicationError) -> Json:
    errors = shortened([{"code": each.code, "detail": each.detail, "attr": each.attr} for each in error.errors])
    return {
        "type": {400: "validation_error", 503: "server_error"}.get(error.status, "client_error"),
        "errors": errors,
    }


def shortened(errors: list[Json]) -> list[Json]:
    """A refusal stays short, however much of the request was wrong and however much of it a message quotes."""
    return [{**each, "detail": Truncator(each["detail"]).chars(_LONGEST_DETAIL)} for each in errors[:_MOST_ERRORS]]


def as_unavailable(outage: Exception, advice: str) -> DatabaseUnavailable:
    logger.error("The database failed during a request: %s", outages.cause_of(outage))
    return DatabaseUnavailable(f"The database failed, so this may or may not have been applied. {advice}")


def read_body(stream: IO[bytes] | HttpRequest) -> bytes:
    limit = settings.LIMITS.request_bytes
    if len(body := stream.read(limit + 1)) > limit:
        raise RequestTooLarge(limit)
    return body
