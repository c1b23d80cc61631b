"""Reading a request's JSON, within the limits."""

from collections.abc import Mapping
from typing import IO, Any

from django.conf import settings
from django.http import HttpRequest
from rest_framework import exceptions, parsers

from approvals.core.strict_json import read_json
from approvals.services.errors import RequestTooLarge


def read_body(stream: IO[bytes] | HttpRequest) -> bytes:
    limit = settings.LIMITS.request_bytes
    if len(body := stream.read(limit + 1)) > limit:
        raise RequestTooLarge(limit)
    return body


class JSONParser(parsers.JSONParser):
    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        try:
            return read_json(read_body(stream), settings.LIMITS.json_depth)
        except ValueError as error:
            raise exceptions.ParseError(str(error)) from None
