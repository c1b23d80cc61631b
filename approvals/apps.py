from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "approvals"

    def ready(self) -> None:
        """Connect the signals' receivers, and register the sources of batches."""
        from .agui.runs.source import AgentRuns
        from .calls import endings  # noqa: F401
        from .direct.source import Requests
        from .notifications import outbox  # noqa: F401
        from .review import recount_signals, sources  # noqa: F401
        from .threads import hub  # noqa: F401

        sources.register(AgentRuns())
        sources.register(Requests())
