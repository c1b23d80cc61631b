"""What the routes that are only for admins share."""

from collections.abc import Callable
from typing import Any

from rest_framework.request import Request
from rest_framework.response import Response

from approvals import access
from approvals.common.errors import Conflict
from approvals.models import encryption

from .base import ReadView


class AdminView(ReadView):
    thread_path = None

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        access.require_admin(self.actor)

    def once_with_secret(self, status: int, act: Callable[[], Any]) -> Response:
        """Like `once`, but the answer that is kept for a repeat is encrypted."""
        sealed = self.once(status, lambda: encryption.encrypt(act())).data
        try:
            return Response(encryption.decrypt(sealed, "The answer"), status, headers={"Cache-Control": "no-store"})
        except encryption.Unreadable:
            raise Conflict("answer_unreadable", "The secret key has changed since the first answer.") from None
