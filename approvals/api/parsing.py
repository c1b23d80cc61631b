"""Reading a request's JSON, within the limits."""

from collections.abc import Mapping
from typing import IO, Any

from django.conf import settings
from rest_framework import exceptions, parsers

from approvals.core.typed import read_json


class TooLarge(exceptions.APIException):
    status_code = 413
    default_code = "request_too_large"


class JSONParser(parsers.JSONParser):
    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        limits = settings.LIMITS
        if len(body := stream.read(limits.request_bytes + 1)) > limits.request_bytes:
            raise TooLarge(f"The request is larger than {limits.request_bytes:,} bytes.")
        try:
            return read_json(body, limits.json_depth)
        except ValueError as error:
            raise exceptions.ParseError(str(error)) from None
