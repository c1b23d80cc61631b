from django.urls import include, path

urlpatterns = [
    path("", include("approvals.server.urls")),
    path("api/v1/", include("approvals.api.urls")),
    path("agui/", include("approvals.agui.gateway.urls")),
    path("admin/", include("approvals.admin.urls")),
    path("", include("approvals.web.urls")),
]
