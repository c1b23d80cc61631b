from django.db import models
from django.utils import timezone

from .accounts import User
from .fields import ExactJSONField, Record


class StoredAnswer(Record):
    """The first answer to a POST that had an `Idempotency-Key`."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+", db_index=False)
    key = models.CharField(max_length=80, help_text="A digest of the route and the key.")
    body_digest = models.CharField(max_length=80)
    answer = ExactJSONField(null=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["user", "key"], name="one_answer_per_key"),)

    def __str__(self) -> str:
        return self.key
