"""Prometheus metrics. The gauges come from the database, so every process reports the same."""

from collections.abc import Iterator

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db.models import Count, Min, Sum
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import REGISTRY, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.registry import Collector

from approvals.accounts import tokens
from approvals.models import Agent, Finding, Run, RunStatus, SlackConnection, Thread, ThreadStatus
from approvals.notifications import outbox

_BUSY = (ThreadStatus.RUNNING, ThreadStatus.WAITING, ThreadStatus.BLOCKED)


class _Backlog(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        agents = dict(Agent.objects.values_list("pk", "slug"))
        now = timezone.now()
        threads = Thread.objects.order_by().values_list("agent")
        waiting = threads.filter(status=ThreadStatus.WAITING)
        opened = waiting.annotate(at=Min("current_batch__created_at"))
        warnings = Finding.objects.open_warnings().filter(thread__needs_attention=True)
        held_back = Run.objects.filter(status=RunStatus.QUEUED).exclude(queued_because="")
        gauges = {
            "waiting_items": ("Undecided items in open batches.", waiting.annotate(total=Sum("undecided"))),
            "oldest_wait_seconds": (
                "The age of the oldest open batch.",
                [(agent, (now - at).total_seconds()) for agent, at in opened],
            ),
            "open_warnings": (
                "Warnings that are neither resolved nor acknowledged.",
                warnings.values_list("thread__agent").annotate(total=Count("pk")),
            ),
            "queued_runs": (
                "Runs that wait for a slot.",
                held_back.values_list("thread__agent").annotate(total=Count("pk")),
            ),
            **{
                f"{status}_threads": (
                    f"Threads that are {status}.",
                    threads.filter(status=status).annotate(Count("pk")),
                )
                for status in _BUSY
            },
        }
        for name, (meaning, rows) in gauges.items():
            gauge = GaugeMetricFamily(f"approval_console_{name}", meaning, labels=["agent"])
            by_agent = dict(rows)
            for agent, slug in agents.items():
                gauge.add_metric([slug], by_agent.get(agent, 0))
            yield gauge


class _Notifications(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        meaning = "Notifications that have failed, and have not been delivered since."
        gauge = GaugeMetricFamily("approval_console_failing_notifications", meaning, labels=["receiver"])
        for name, count in outbox.failing_by_receiver().items():
            gauge.add_metric([name], count)
        yield gauge
        if settings.SLACK_BOT_TOKEN:
            is_up = SlackConnection.current().is_up
            yield GaugeMetricFamily("approval_console_slack_connected", "Whether clicks in Slack arrive.", is_up)


@login_not_required
@require_safe
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    authorization = request.headers.get("Authorization", "")
    if not (settings.METRICS_TOKEN and constant_time_compare(authorization, f"Bearer {settings.METRICS_TOKEN}")):
        actor = tokens.authenticate(authorization)
        if not (actor and actor.rights.is_admin):
            advice = "Send CONSOLE_METRICS_TOKEN, or an admin's token, as `Authorization: Bearer TOKEN`.\n"
            return HttpResponse(advice, "text/plain", 403 if actor else 401, headers={"WWW-Authenticate": "Bearer"})
    collectors = (_Backlog(), _Notifications(), REGISTRY)
    return HttpResponse(b"".join(map(generate_latest, collectors)), CONTENT_TYPE_PLAIN_0_0_4)
