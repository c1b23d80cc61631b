from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.urls import path, reverse

from approvals.web.password import ChangePassword
from approvals.web.signing_in import SignIn


def _no_shortcut(request: HttpRequest, rest: str) -> HttpResponse:
    """Django's own "view on site" redirect fails on a malformed UUID, and nothing here links to it."""
    raise Http404


@login_not_required
def _to_the_sign_in_page(request: HttpRequest) -> HttpResponseBase:
    if request.method == "POST":
        return SignIn.as_view(next_page="admin:index")(request)
    return redirect_to_login(request.GET.get("next") or reverse("admin:index"))


urlpatterns = [
    path("login/", _to_the_sign_in_page),
    path("r/<path:rest>", admin.site.admin_view(_no_shortcut)),
    path("password_change/", admin.site.admin_view(ChangePassword.as_view())),
    path("", admin.site.urls),
]
