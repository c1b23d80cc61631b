from django.urls import include, path

from console import urls

urlpatterns = [path("demo/", include("approvals.demo.urls")), *urls.urlpatterns]
