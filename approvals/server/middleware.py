from collections.abc import Callable

from django.db import connection
from django.http import HttpRequest, HttpResponseBase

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
