"""The backends behind logins that need no password, so that they outlast passwords being turned off."""

from typing import Any

from asgiref.sync import sync_to_async
from django.contrib.auth.backends import ModelBackend

from approvals.accounts.sign_on import renewal
from approvals.models import User

# Stored logins name their backend, so these names cannot change.
FROM_PROVIDER = "approvals.backends.WithoutPassword"
BY_LINK = "approvals.backends.ByLink"


class _TakesNoPassword(ModelBackend):
    def authenticate(self, *_: Any, **__: Any) -> None:
        return None


class ByLink(_TakesNoPassword):
    """A sign-in link is for when the provider has failed, so its login does not depend on the provider's word."""


class WithoutPassword(_TakesNoPassword):
    """A login from the provider holds only while its word does. Pages, Django admin and REST all read it here."""

    def get_user(self, user_id: Any) -> User | None:
        user = super().get_user(user_id)
        if user is None:
            return None
        return renewal.confirm(user)

    async def aget_user(self, user_id: Any) -> User | None:
        return await sync_to_async(self.get_user)(user_id)
