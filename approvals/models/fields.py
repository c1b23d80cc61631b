"""Columns that hold whatever an agent sends, on every database."""

import json
import uuid
from enum import StrEnum
from typing import Any

from django.db import models
from uuid_utils.compat import uuid7

from approvals.core import values


def new_id() -> uuid.UUID:
    """Ids rise with time, so their order is the order of creation."""
    return uuid7()


def choices(words: type[StrEnum]) -> list[tuple[str, str]]:
    return [(word.value, word.value.replace("_", " ")) for word in words]


class Record(models.Model):
    id = models.UUIDField(primary_key=True, default=new_id, editable=False)

    class Meta:
        abstract = True


class ExactJSONField(models.Field[Any, Any]):
    """ASCII-escaped JSON in a text column. `jsonb` refuses NUL, reorders keys and rewrites numbers."""

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *_: Any) -> Any:
        if value is None:
            return None
        return json.loads(value)

    def get_prep_value(self, value: Any) -> str | None:
        if value is None:
            return None
        return values.dumps(value)

    def value_to_string(self, obj: models.Model) -> Any:
        return self.value_from_object(obj)


class StorableTextField(models.TextField[str, str]):
    """Text in which NUL and lone surrogates are spelled out, in rows and in queries alike."""

    def get_prep_value(self, value: Any) -> Any:
        value = super().get_prep_value(value)
        if isinstance(value, str):
            return values.storable(value)
        return value
