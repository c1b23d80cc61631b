from django.contrib import admin
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import path

from approvals.web.password import ChangePassword


def _no_shortcut(request: HttpRequest, rest: str) -> HttpResponse:
    """Django's own "view on site" redirect fails on a malformed UUID, and nothing here links to it."""
    raise Http404


urlpatterns = [
    path("r/<path:rest>", admin.site.admin_view(_no_shortcut)),
    path("password_change/", admin.site.admin_view(ChangePassword.as_view())),
    path("", admin.site.urls),
]
