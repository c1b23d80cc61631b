from typing import Any, ClassVar

from django.contrib.auth.models import AbstractUser
from django.contrib.auth.models import UserManager as DjangoUserManager
from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.dispatch import Signal
from rest_framework_api_key.models import AbstractAPIKey

# The name under which the console's own acts are recorded.
CONSOLE = "console"

# Sent inside the transaction, with `user`. Django's `createsuperuser` is the one entry point that calls no service.
superuser_created = Signal()


class Role(models.TextChoices):
    REQUESTER = "requester"
    REVIEWER = "reviewer"
    AUDITOR = "auditor"
    ADMIN = "admin"


class UserManager(DjangoUserManager["User"]):
    def create_superuser(
        self, username: str, email: str | None = None, password: str | None = None, **extra: Any
    ) -> "User":
        with transaction.atomic():
            user = super().create_superuser(username, email, password, **{**extra, "role": Role.ADMIN})
            user.clean()
            superuser_created.send(User, user=user)
        return user


class User(AbstractUser):
    role = models.CharField(max_length=16, choices=Role, default=Role.REQUESTER)
    issuer = models.CharField(max_length=2000, blank=True, editable=False, help_text="Their single sign-on provider.")
    subject = models.CharField(max_length=255, blank=True, editable=False, help_text="That provider's id for them.")
    disabled_by_provider = models.BooleanField(default=False, editable=False)

    objects: ClassVar[UserManager] = UserManager()

    class Meta(AbstractUser.Meta):
        constraints = (
            models.UniqueConstraint(fields=["issuer", "subject"], condition=~models.Q(subject=""), name="one_identity"),
        )

    def save(self, *args: Any, **kwargs: Any) -> None:
        # The role is the only source of rights, Django admin's included.
        self.is_staff = self.is_superuser = self.role == Role.ADMIN
        if "role" in (fields := kwargs.get("update_fields") or ()):
            kwargs["update_fields"] = {*fields, "is_staff", "is_superuser"}
        super().save(*args, **kwargs)

    def clean(self) -> None:
        super().clean()
        if (self.username or "").casefold() == CONSOLE:
            raise ValidationError({"username": f"The name {CONSOLE!r} is kept for the console's own acts."})


class SignOn(models.Model):
    """What the provider last said of a user from single sign-on, and the means to ask it again."""

    user = models.OneToOneField(User, models.CASCADE, primary_key=True, related_name="sign_on")
    object_id = models.CharField(max_length=36, blank=True, help_text="The id for them that Entra shows to admins.")
    awaits_first_sign_in = models.BooleanField(default=False)
    answered_at = models.DateTimeField(null=True, help_text="When it last let them in. Empty once it has refused.")
    given_role = models.CharField(max_length=16, blank=True, help_text="The role that its last answer gave.")
    sent_groups = models.BooleanField(default=False, help_text="Whether its last answer had a list of groups.")
    sealed_refresh_token = models.TextField(blank=True)
    asking_since = models.DateTimeField(null=True, help_text="When the renewal that is under way began.")
    retry_at = models.DateTimeField(null=True, help_text="When a renewal that got no answer may be repeated.")
    problem = models.TextField(blank=True, help_text="Why the last renewal or sign-in did not go through.")

    def __str__(self) -> str:
        return f"The sign-on of {self.user}"


class Token(AbstractAPIKey):
    """A bearer token. Only its hash is stored."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")

    class Meta(AbstractAPIKey.Meta):
        verbose_name = "token"
        verbose_name_plural = "tokens"

    @property
    def is_usable(self) -> bool:
        return self.user.is_active and not (self.revoked or self.has_expired)
