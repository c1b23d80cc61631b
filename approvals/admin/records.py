"""Threads and what happened in them. None of it can be added, changed or deleted here."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse

from approvals.models import AuditEntry, Batch, Finding, Item, Note, Permit, Run, Thread, ToolCall, Vote

from .base import ReadOnly, as_text

_REQUEST = as_text("request", "request")


@admin.register(Thread)
class ThreadAdmin(ReadOnly):
    list_display = ("id", "title", "agent", "requester", "on_behalf_of", "status", "needs_attention", "updated_at")
    list_filter = ("status", "needs_attention", "agent")
    list_select_related = ("agent", "requester")
    search_fields = ("title", "=external_id", "=on_behalf_of")

    def view_on_site(self, thread: Thread) -> str:
        return reverse("web:thread", kwargs={"pk": thread.pk})


@admin.register(Run)
class RunAdmin(ReadOnly):
    list_display = ("id", "thread", "number", "kind", "status", "attempts", "created_at")
    list_filter = ("status", "kind")
    list_select_related = ("thread",)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        """Give the whole request, whether it is stored plain or packed."""
        fields = super().get_fields(request, obj)
        return [_REQUEST if getattr(each, "__name__", "") == "plain_request" else each for each in fields]

    get_readonly_fields = get_fields


@admin.register(Batch)
class BatchAdmin(ReadOnly):
    list_display = ("id", "thread", "number", "status", "submitted_by", "created_at")
    list_filter = ("status",)
    list_select_related = ("thread",)


@admin.register(Item)
class ItemAdmin(ReadOnly):
    list_display = ("id", "tool", "kind", "expires_at")
    list_filter = ("kind",)


@admin.register(Vote)
class VoteAdmin(ReadOnly):
    list_display = ("id", "user", "rule", "action", "counts", "carried", "at")
    list_filter = ("action", "counts")
    list_select_related = ("user",)
    search_fields = ("=user__username",)


@admin.register(Note)
class NoteAdmin(ReadOnly):
    list_display = ("id", "batch", "by", "at")
    list_select_related = ("batch",)


@admin.register(ToolCall)
class ToolCallAdmin(ReadOnly):
    list_display = ("id", "thread", "name", "decision", "status", "created_at")
    list_filter = ("status",)
    list_select_related = ("thread",)


@admin.register(Permit)
class PermitAdmin(ReadOnly):
    list_display = ("id", "tool_call", "created_at")
    list_select_related = ("tool_call",)


@admin.register(Finding)
class FindingAdmin(ReadOnly):
    list_display = ("id", "thread", "code", "level", "created_at", "resolution")
    list_filter = ("level", "code")
    list_select_related = ("thread",)


@admin.register(AuditEntry)
class AuditEntryAdmin(ReadOnly):
    list_display = ("at", "actor", "actor_kind", "action", "agent", "thread")
    list_filter = ("actor_kind", "at")
    list_select_related = ("thread",)
    search_fields = ("=actor", "^action", "=agent")
