from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "approvals"

    def ready(self) -> None:
        from .live import hub  # noqa: F401 - these connect signal receivers
        from .services import notifications, rights  # noqa: F401
