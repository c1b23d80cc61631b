from django.contrib import admin
from django.urls import include, path

urlpatterns = [
    path("", include("approvals.server.urls")),
    path("api/v1/", include("approvals.api.urls")),
    path("agui/", include("approvals.gateway.urls")),
    path("admin/", admin.site.urls),
    path("", include("approvals.web.urls")),
]
