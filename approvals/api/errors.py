"""A service's refusal, in the form of drf-standardized-errors."""

import logging
from typing import Any

from django.db import InterfaceError, OperationalError
from drf_standardized_errors.handler import exception_handler as standard_handler
from rest_framework.response import Response

from approvals.core.values import Json
from approvals.services.errors import DatabaseUnavailable, Refused

logger = logging.getLogger(__name__)


def error_body(refused: Refused) -> Json:
    errors = [{"code": each.code, "detail": each.detail, "attr": each.attr} for each in refused.errors]
    return {
        "type": {400: "validation_error", 503: "server_error"}.get(refused.status, "client_error"),
        "errors": errors,
    }


def handle_exception(error: Exception, context: Any) -> Response | None:
    if isinstance(error, OperationalError | InterfaceError):
        logger.error("The database failed during a request: %s", type(error).__name__)
        error = DatabaseUnavailable()
    if isinstance(error, Refused):
        return Response(error_body(error), error.status)
    return standard_handler(error, context)
