from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse

from approvals.access import Actor
from approvals.agents import cautions, registry
from approvals.models import Agent
from approvals.web.agents.forms import HOSTED_FIELDS, AgentForm
from approvals.web.base import actor_of

from .base import Managed

_TIMES = ("deadline_seconds", "remind_seconds", "permit_seconds")
_REVIEW = ("groups", "using_groups", "required_approvals", "allow_self_approval", *_TIMES)
_FIRST = ("slug", "name", "description", "url", "protocol", "headers", "clear_headers")


@admin.register(Agent)
class AgentAdmin(Managed):
    form = AgentForm
    list_display = ("slug", "name", "url", "required_approvals", "allow_self_approval", "last_error_at")
    search_fields = ("slug", "name")
    ordering = ("slug",)
    readonly_fields = ("last_dialect", "guarded_tools", "last_error", "last_error_at")

    def get_fieldsets(self, request: HttpRequest, obj: Agent | None = None) -> Any:
        others = [name for name in registry.SETTINGS if name not in _FIRST + _REVIEW]
        shown = AgentForm(instance=obj).fields
        return [
            (None, {"fields": [name for name in _FIRST if name in shown]}),
            ("Hosted agent", {"fields": [name for name in HOSTED_FIELDS if name in shown]}),
            ("Review", {"fields": _REVIEW}),
            ("Protocol", {"fields": others}),
            *([("Last seen", {"fields": self.readonly_fields})] if obj else []),
        ]

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        if context["adminform"].form.lost_secrets:
            self.message_user(request, "Enter the secrets again: they are never sent back.", messages.WARNING)
        return super().render_change_form(request, context, *args, **kwargs)

    def save_through_service(self, actor: Actor, obj: Agent, form: Any) -> None:
        obj.pk = form.save_as(actor).pk

    def cautions(self, obj: Agent) -> list[str]:
        return cautions.about_agent(Agent.objects.get(pk=obj.pk))

    def delete_model(self, request: HttpRequest, obj: Agent) -> None:
        registry.delete_agent(actor=actor_of(request), agent=obj)
