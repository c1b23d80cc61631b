"""A console whose CONSOLE_SECRET_KEY begins with `$` encrypted its secrets with another key, which backups lack."""

from contextlib import suppress
from typing import Any

from django.conf import settings
from django.db import migrations

from approvals.models import encryption

_SEALED = {
    "Agent": ("sealed_headers", "sealed_auth", "sealed_client_certificate"),
    "Receiver": ("sealed_url", "sealed_secret"),
    "Turn": ("sealed_headers",),
}


def encrypt_again(apps: Any, schema_editor: object) -> None:
    if not settings.SECRET_KEY.startswith("$"):
        return
    for model, columns in _SEALED.items():
        rows = apps.get_model("approvals", model).objects
        for column in columns:
            for pk, sealed in list(rows.exclude(**{column: ""}).values_list("pk", column)):
                with suppress(encryption.Unreadable):  # `serve` reports these
                    rows.filter(pk=pk).update(**{column: encryption.encrypt(encryption.decrypt(sealed, column))})


class Migration(migrations.Migration):
    dependencies = [("approvals", "0016_bind_stored_votes")]

    operations = [migrations.RunPython(encrypt_again, migrations.RunPython.noop)]
