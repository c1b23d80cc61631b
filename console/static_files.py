"""Serving static files from the console's own process."""

from collections.abc import Callable

from asgiref.sync import async_to_sync, sync_to_async
from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from servestatic.middleware import ServeStaticMiddleware

_Respond = Callable[[HttpRequest], HttpResponseBase]


def middleware(get_response: _Respond) -> _Respond:
    """ServeStatic is async only. In the chain itself, it would send every request to the event loop and back."""
    files = ServeStaticMiddleware(sync_to_async(get_response))

    def respond(request: HttpRequest) -> HttpResponseBase:
        is_static = request.path_info.startswith(settings.STATIC_URL)
        return async_to_sync(files)(request) if is_static else get_response(request)

    return respond
