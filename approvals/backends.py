from typing import Any

from django.contrib.auth.backends import ModelBackend


class WithoutPassword(ModelBackend):
    """Stands behind logins from the provider or a sign-in link, so that they outlast passwords being turned off."""

    def authenticate(self, *_: Any, **__: Any) -> None:
        return None
