"""Changing one's own password."""

from typing import Any

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.views import PasswordChangeView
from django.http import HttpResponse
from django.shortcuts import redirect

from approvals.accounts import users
from approvals.common.errors import ApplicationError

from .base import actor_of, add_form_errors


class ChangePassword(PasswordChangeView):
    template_name = "web/password.html"

    def form_valid(self, form: Any) -> HttpResponse:
        """Django's form would save the whole user, and so undo whatever an admin changed during the request."""
        actor = actor_of(self.request)
        try:
            users.change_own_password(actor=actor, password=form.cleaned_data["new_password1"])
        except ApplicationError as error:
            add_form_errors(form, error)
            return self.form_invalid(form)
        update_session_auth_hash(self.request, actor.person)
        messages.success(self.request, "Your password is changed.")
        return redirect("web:inbox")
