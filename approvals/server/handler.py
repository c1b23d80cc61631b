"""Django's ASGI handler, with each request's middleware and view in one visit to a lasting worker."""

from concurrent.futures import ThreadPoolExecutor

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIHandler
from django.core.signals import request_started
from django.db import close_old_connections, reset_queries
from django.http import HttpRequest, HttpResponseBase

from approvals.background import releasing_connection

_workers = ThreadPoolExecutor(64, thread_name_prefix="request")


class Handler(ASGIHandler):
    """The stock one changes threads twice for each middleware, and opens SQLite anew for each request.

    Here a request's connection is also back in the pool before its response is sent, however slowly that is read.
    """

    def __init__(self) -> None:
        super().__init__()
        # Django would start a thread for these, and that thread has no connection to tend.
        request_started.disconnect(close_old_connections)
        request_started.disconnect(reset_queries)

    def load_middleware(self, is_async: bool = False) -> None:
        super().load_middleware(is_async=False)

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        respond = releasing_connection()(self.get_response)
        return await sync_to_async(respond, thread_sensitive=False, executor=_workers)(request)
