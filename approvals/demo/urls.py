from django.urls import path

from . import agent, pages

app_name = "demo"
urlpatterns = [
    path("sign-in/<secret>/", pages.sign_in, name="sign-in"),
    path("sandbox/", pages.show_sandbox, name="sandbox"),
    path("agents/<slug:slug>/", agent.endpoint, name="agent"),
]
