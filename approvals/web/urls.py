from django.contrib.auth import views as auth
from django.urls import path
from django.views.generic import TemplateView

app_name = "web"
urlpatterns = [
    path("", TemplateView.as_view(template_name="base.html"), name="inbox"),
    path("login/", auth.LoginView.as_view(), name="login"),
    path("logout/", auth.LogoutView.as_view(next_page="web:login"), name="logout"),
    path("threads/<uuid:pk>/", TemplateView.as_view(template_name="base.html"), name="thread"),
]
