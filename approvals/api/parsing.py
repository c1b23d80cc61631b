"""Reading a request's JSON, within the limits."""

from collections.abc import Mapping
from typing import IO, Any

from django.conf import settings
from rest_framework import exceptions, parsers

from approvals.common.bodies import read_body
from approvals.core.strict_json import read_json


class JSONParser(parsers.JSONParser):
    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        try:
            return read_json(read_body(stream), settings.LIMITS.json_depth)
        except ValueError as error:
            raise exceptions.ParseError(str(error)) from None
