from collections.abc import Callable

from django.db import connection
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.template.loader import render_to_string

from approvals.common import outages
from approvals.common.bodies import as_unavailable

_Respond = Callable[[HttpRequest], HttpResponseBase]


def release_connection(get_response: _Respond) -> _Respond:
    """Close the database connection before a response is streamed. Django would keep it until the stream has ended.

    Keep this last in `MIDDLEWARE`, and synchronous. Django then runs all the middleware around it in one visit to a
    thread, where it would otherwise change threads twice for each.
    """

    def respond(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        if response.streaming:
            connection.close()
        return response

    return respond


class ExplainOutages:
    """Answer 503 for a page that met an outage. REST and the gateway give their own answers."""

    def __init__(self, get_response: _Respond) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        return self._get_response(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not outages.is_outage(error):
            return None
        unavailable = as_unavailable(error, "")
        return HttpResponse(render_to_string("503.html"), status=unavailable.status, headers=unavailable.headers)
