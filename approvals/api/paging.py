"""Cursor paging, oldest first."""

import re

from rest_framework import exceptions, pagination
from rest_framework.request import Request

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class OldestFirst(pagination.CursorPagination):
    ordering = "id"
    page_size = 50
    page_size_query_param = "page_size"
    max_page_size = 200

    def decode_cursor(self, request: Request) -> pagination.Cursor | None:
        cursor = super().decode_cursor(request)
        if cursor and cursor.position is not None and not self.is_position(str(cursor.position)):
            raise exceptions.NotFound(self.invalid_cursor_message)
        return cursor

    def is_position(self, position: str) -> bool:
        return bool(_UUID.fullmatch(position))


class InSequence(OldestFirst):
    ordering = "sequence"
    page_size = 200
    max_page_size = 1000

    def is_position(self, position: str) -> bool:
        return position.isascii() and position.isdigit() and len(position) < 18
