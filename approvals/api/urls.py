from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.urls import path, re_path
from drf_spectacular.utils import extend_schema
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView
from rest_framework.exceptions import NotAuthenticated, NotFound
from rest_framework.request import Request
from rest_framework.routers import SimpleRouter
from rest_framework.views import APIView

from .agents import AgentView
from .audit import AuditView
from .batches import BatchView, ItemView
from .guard import PermitsView, ReceiptView, VoidView
from .insights import InsightsView
from .notifications import NotificationView, ReceiverView
from .requests import RequestView
from .threads import FindingView, RunView, ThreadView, ToolCallView
from .tokens import TokenView


@extend_schema(exclude=True)
class NoSuchRoute(APIView):
    def initial(self, request: Request, *args: object, **kwargs: object) -> None:
        super().initial(request, *args, **kwargs)
        raise NotFound("No such route." + ("" if request.path.endswith("/") else " Routes end with a slash."))


class Reference(SpectacularSwaggerSplitView):
    def handle_exception(self, exc: Exception) -> Any:
        if isinstance(exc, NotAuthenticated) and "text/html" in self.request.headers.get("Accept", ""):
            return redirect_to_login(self.request.get_full_path())
        return super().handle_exception(exc)


app_name = "api"

router = SimpleRouter()
router.register("agents", AgentView)
router.register("threads", ThreadView)
router.register("requests", RequestView, basename="request")
router.register("batches", BatchView)
router.register("items", ItemView)
router.register("tool-calls", ToolCallView)
router.register("findings", FindingView)
router.register("runs", RunView)
router.register("audit", AuditView)
router.register("tokens", TokenView)
router.register("receivers", ReceiverView)
router.register("notifications", NotificationView)

urlpatterns = [
    *router.urls,
    path("insights/", InsightsView.as_view(), name="insights"),
    path("guard/permits/", PermitsView.as_view(), name="permits"),
    path("guard/permits/void/", VoidView.as_view(), name="void-attempt"),
    path("guard/permits/<uuid:pk>/receipt/", ReceiptView.as_view(), name="receipt"),
    path("schema/", SpectacularAPIView.as_view(), name="schema"),
    path("docs/", Reference.as_view(url_name="api:schema"), name="docs"),
    re_path("", NoSuchRoute.as_view(), name="no-such-route"),
]
