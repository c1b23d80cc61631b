from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "approvals"

    def ready(self) -> None:
        from .live import hub  # noqa: F401 - these connect signal receivers
        from .services.notifications import outbox  # noqa: F401
        from .services.review import recount_signals  # noqa: F401
