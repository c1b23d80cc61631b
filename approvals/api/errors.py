"""A service's error, in the form of drf-standardized-errors."""

from typing import Any

from drf_standardized_errors.handler import exception_handler as standard_handler
from rest_framework.response import Response

from approvals.common import outages
from approvals.common.bodies import as_unavailable, error_body, shortened
from approvals.common.errors import ApplicationError


def handle_exception(error: Exception, context: Any) -> Response | None:
    if outages.is_outage(error):
        error = as_unavailable(error, "Repeat it with the same Idempotency-Key.")
    if isinstance(error, ApplicationError):
        return Response(error_body(error), error.status, headers=error.headers)
    response = standard_handler(error, context)
    if response is not None:
        response.data["errors"] = shortened(response.data["errors"])
    return response
