from django.contrib import admin
from django.urls import include, path

from approvals.server.health import healthz

urlpatterns = [
    path("healthz", healthz, name="healthz"),
    path("api/v1/", include("approvals.api.urls")),
    path("agui/", include("approvals.gateway.urls")),
    path("admin/", admin.site.urls),
    path("", include("approvals.web.urls")),
]
