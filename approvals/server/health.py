from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, JsonResponse

from approvals.runner.loop import runner


@login_not_required
def healthz(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"runner": runner.healthy}, status=200 if runner.healthy else 503)
