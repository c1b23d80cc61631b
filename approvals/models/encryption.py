"""Encrypting secrets for the `sealed_*` columns, with a key derived from the secret key."""

import base64
import json
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.utils.crypto import salted_hmac


class Unreadable(Exception):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what} cannot be decrypted with this CONSOLE_SECRET_KEY; restore the key, or enter them again"
        )


def _cipher() -> MultiFernet:
    secrets = [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]
    keys = [salted_hmac("approvals.sealing", "", secret, algorithm="sha256").digest() for secret in secrets]
    return MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in keys])


def encrypt(value: Any) -> str:
    if value:
        return _cipher().encrypt(json.dumps(value).encode()).decode()
    return ""


def decrypt(sealed: str, what: str) -> Any:
    try:
        if sealed:
            return json.loads(_cipher().decrypt(sealed))
        return None
    except InvalidToken:
        raise Unreadable(what) from None
