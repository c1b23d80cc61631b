"""Users, groups, tokens and lockouts."""

from typing import Any

from axes.models import AccessAttempt
from django import forms
from django.contrib import admin
from django.contrib.admin.widgets import AdminSplitDateTime, FilteredSelectMultiple
from django.contrib.auth import admin as stock
from django.contrib.auth.forms import UserChangeForm
from django.contrib.auth.models import Group
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import path
from rest_framework_api_key import admin as _registers_api_key  # noqa: F401
from rest_framework_api_key.models import APIKey

from approvals.access import Actor
from approvals.accounts import tokens, users
from approvals.accounts.sign_on import renewal
from approvals.agents import cautions
from approvals.models import Token, User
from approvals.web.base import actor_of
from approvals.web.settings_form import SettingsForm

from .base import Managed, ReadOnly
from .password import set_password
from .show_once import ShowsSecrets

admin.site.unregister([Group, APIKey])

_SIGN_ON_FIELDS = ("issuer", "subject", "standing")


class UserForm(SettingsForm, UserChangeForm):  # type: ignore[type-arg]
    pass


@admin.register(User)
class UserAdmin(Managed, stock.UserAdmin[User]):
    """The role is the only source of rights, so Django's flags and permissions are not shown."""

    form = UserForm
    fieldsets = (
        (None, {"fields": ("username", "password", "role", "is_active", "groups")}),
        ("Details", {"fields": ("first_name", "last_name", "email", "last_login", "date_joined")}),
    )
    add_fieldsets = ((None, {"fields": ("username", "role", "groups", "usable_password", "password1", "password2")}),)
    list_display = ("username", "role", "is_active", "email", "last_login")
    list_filter = ("role", "is_active", "groups")
    filter_horizontal = ("groups",)

    def get_urls(self) -> list[Any]:
        own = self.admin_site.admin_view(set_password)
        return [
            path("<int:pk>/password/", own, {"page": self}, name="auth_user_password_change"),
            *admin.ModelAdmin.get_urls(self),
        ]

    def get_fieldsets(self, request: HttpRequest, obj: User | None = None) -> Any:
        fieldsets = list(super().get_fieldsets(request, obj))
        if obj and obj.subject:
            about = "The provider's groups set their role and groups. Where it sends none, what you set here stays."
            fieldsets.append(("Single sign-on", {"fields": _SIGN_ON_FIELDS, "description": about}))
        return fieldsets

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> tuple[str, ...]:
        if obj:
            return ("username", "last_login", "date_joined", *_SIGN_ON_FIELDS)
        return ()

    @admin.display(description="Standing")
    def standing(self, user: User) -> str:
        return renewal.standing_in_words(user)

    def formfield_for_manytomany(self, *args: Any, **kwargs: Any) -> Any:
        return super().formfield_for_manytomany(*args, help_text="They decide which agents a reviewer sees.", **kwargs)

    def save_through_service(self, actor: Actor, obj: User, form: Any) -> None:
        users.save_user(actor=actor, user=obj, groups=form.cleaned_data["groups"])

    def cautions(self, obj: User) -> list[str]:
        return cautions.about_members([obj] if obj.groups.exists() else [])

    def delete_model(self, request: HttpRequest, obj: User) -> None:
        users.delete_user(actor=actor_of(request), user=obj)


class GroupForm(SettingsForm, forms.ModelForm[Group]):
    members = forms.ModelMultipleChoiceField(
        User.objects.order_by("username"), required=False, widget=FilteredSelectMultiple("members", is_stacked=False)
    )

    class Meta:
        model = Group
        fields = ("name",)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial["members"] = list(self.instance.user_set.all())
        else:
            self.initial["members"] = []


@admin.register(Group)
class GroupAdmin(Managed):
    form = GroupForm
    search_fields = ordering = ("name",)

    def save_through_service(self, actor: Actor, obj: Group, form: Any) -> None:
        users.save_group(actor=actor, group=obj, members=form.cleaned_data["members"])

    def cautions(self, obj: Group) -> list[str]:
        return cautions.about_members(obj.user_set.all())

    def delete_model(self, request: HttpRequest, obj: Group) -> None:
        users.delete_group(actor=actor_of(request), group=obj)


class TokenForm(forms.ModelForm[Token]):
    expires_at = forms.SplitDateTimeField(
        required=False, widget=AdminSplitDateTime, help_text="In UTC. Leave empty for a token that does not expire."
    )

    class Meta:
        model = Token
        fields = ("user", "name")
        help_texts = {"user": "It acts as this user, with their role.", "name": "What it is for."}  # noqa: RUF012


@admin.register(Token)
class TokenAdmin(ShowsSecrets):
    """A token is issued and revoked, and never changed or deleted."""

    form = TokenForm
    secret_title = "The new token"
    list_display = ("name", "user", "prefix", "created", "expiry_date", "usable")
    list_filter = ("revoked",)
    list_select_related = ("user",)
    search_fields = ("name", "prefix", "user__username")
    actions = ("revoke",)

    def has_change_permission(self, *_: Any, **__: Any) -> bool:
        return False

    has_delete_permission = has_change_permission

    def get_fields(self, request: HttpRequest, obj: Token | None = None) -> tuple[str, ...]:
        if obj:
            return ("name", "user", "prefix", "created", "expiry_date", "revoked")
        return ("user", "name", "expires_at")

    @admin.display(boolean=True)
    def usable(self, token: Token) -> bool:
        return token.is_usable

    def save_through_service(self, actor: Actor, obj: Any, form: Any) -> None:
        token, obj.new_secret = tokens.issue_token(actor=actor, **form.cleaned_data)
        obj.pk = token.pk

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: str | None = None) -> HttpResponse:
        return self.show_once(request, [(obj, obj.new_secret)])

    def is_in_use(self, row: Token, secret: str) -> bool:
        return row.is_usable

    @admin.action(description="Revoke the selected tokens, for good")
    def revoke(self, request: HttpRequest, chosen: QuerySet[Token]) -> None:
        revoked = [tokens.revoke_token(actor=actor_of(request), token=token) for token in chosen]
        self.message_user(request, f"Tokens revoked: {len(revoked)}.")


@admin.register(AccessAttempt)
class FailedSignInAdmin(ReadOnly):
    list_display = ("username", "ip_address", "failures_since_start", "attempt_time")
    list_display_links = None
    search_fields = ("username",)
    actions = ("unlock",)

    @admin.action(description="Unlock the selected names")
    def unlock(self, request: HttpRequest, attempts: QuerySet[AccessAttempt]) -> None:
        names = set(attempts.values_list("username", flat=True))
        for name in names:
            users.unlock(actor=actor_of(request), name=name)
        self.message_user(request, f"Names unlocked: {len(names)}.")
