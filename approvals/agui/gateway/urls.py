from django.urls import path

from . import views

app_name = "gateway"
urlpatterns = [
    path("<slug:slug>", views.run),  # A redirect to the slash would lose the POST.
    path("<slug:slug>/", views.run, name="run"),
]
