"""A service's error, in the form of drf-standardized-errors."""

import logging
from typing import Any

from django.utils.text import Truncator
from drf_standardized_errors.handler import exception_handler as standard_handler
from rest_framework.response import Response

from approvals.core.values import Json
from approvals.services import outages
from approvals.services.errors import ApplicationError, DatabaseUnavailable

logger = logging.getLogger(__name__)

_MOST_ERRORS, _LONGEST_DETAIL = 50, 1000


def error_body(error: ApplicationError) -> Json:
    errors = _shortened([{"code": each.code, "detail": each.detail, "attr": each.attr} for each in error.errors])
    return {
        "type": {400: "validation_error", 503: "server_error"}.get(error.status, "client_error"),
        "errors": errors,
    }


def _shortened(errors: list[Json]) -> list[Json]:
    """A refusal stays short, however much of the request was wrong and however much of it a message quotes."""
    return [{**each, "detail": Truncator(each["detail"]).chars(_LONGEST_DETAIL)} for each in errors[:_MOST_ERRORS]]


def as_unavailable(outage: Exception, advice: str) -> DatabaseUnavailable:
    logger.error("The database failed during a request: %s", outages.cause_of(outage))
    return DatabaseUnavailable(f"The database failed, so this may or may not have been applied. {advice}")


def handle_exception(error: Exception, context: Any) -> Response | None:
    if outages.is_outage(error):
        error = as_unavailable(error, "Repeat it with the same Idempotency-Key.")
    if isinstance(error, ApplicationError):
        return Response(error_body(error), error.status, headers=error.headers)
    response = standard_handler(error, context)
    if response is not None:
        response.data["errors"] = _shortened(response.data["errors"])
    return response
