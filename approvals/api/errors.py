"""A service's refusal, in the form of drf-standardized-errors."""

from typing import Any

from drf_standardized_errors.handler import exception_handler as standard_handler
from rest_framework.response import Response

from approvals.core.values import Json
from approvals.services.errors import Refused


def error_body(refused: Refused) -> Json:
    errors = [{"code": each.code, "detail": each.detail, "attr": each.attr} for each in refused.errors]
    return {"type": "validation_error" if refused.status == 400 else "client_error", "errors": errors}


def handle_exception(error: Exception, context: Any) -> Response | None:
    if isinstance(error, Refused):
        return Response(error_body(error), error.status)
    return standard_handler(error, context)
