"""Setting a user's password. Django's own page would save the whole user, and leave no entry in the audit trail."""

from typing import Any

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import AdminPasswordChangeForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.views.decorators.debug import sensitive_post_parameters

from approvals.accounts import users
from approvals.models import User
from approvals.web.base import actor_of
from approvals.web.settings_form import SettingsForm

from .base import Managed


class PasswordForm(SettingsForm, AdminPasswordChangeForm):  # type: ignore[type-arg]
    secret_fields = dict.fromkeys(("password1", "password2", "usable_password"), "password")

    def __init__(self, user: User, *args: Any, **kwargs: Any) -> None:
        self.instance = user
        super().__init__(user, *args, **kwargs)


@sensitive_post_parameters()
def set_password(request: HttpRequest, pk: int, page: Managed) -> HttpResponse:
    with page.locked(request, str(pk)):
        user = get_object_or_404(User, pk=pk)
        form = PasswordForm(user, request.POST if request.method == "POST" else None)
        if user.subject:
            page.message_user(request, users.has_no_password(user).detail, messages.ERROR)
            return redirect("admin:approvals_user_change", pk)
        if form.is_valid():
            # The page has one button to set a password and one to disable it, and the choice above them must agree.
            if form.cleaned_data["set_usable_password"] == ("unset-password" in request.POST):
                form.add_error(None, "Nothing was saved, because the button does not match the choice above it.")
            else:
                users.save_password(actor=actor_of(request), user=form.save(commit=False))
                page.log_change(request, user, "Changed the password.")
                update_session_auth_hash(request, user)
                page.message_user(request, f"The password is {'set' if user.has_usable_password() else 'disabled'}.")
                return redirect("admin:approvals_user_change", pk)
    context = {"title": f"Password of {user}", "form": form, "original": user, "opts": page.opts}
    return TemplateResponse(
        request, "admin/auth/user/change_password.html", page.admin_site.each_context(request) | context
    )
