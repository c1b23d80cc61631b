"""Receivers, and what was sent to them."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from approvals.access import Actor
from approvals.common.errors import ApplicationError
from approvals.common.signals import Milestone
from approvals.models import Agent, Notification, Receiver, ReceiverKind, SlackConnection, encryption
from approvals.notifications import receivers
from approvals.web.base import actor_of
from approvals.web.settings_form import SettingsForm

from .base import ReadOnly, rows_link
from .show_once import ShowsSecrets


class ReceiverForm(SettingsForm, forms.ModelForm[Receiver]):
    secret_fields = {"url": "sealed_url"}  # noqa: RUF012

    url = forms.CharField(
        label="URL",
        required=False,
        max_length=2000,
        widget=forms.PasswordInput({"class": "vLargeTextField", "autocomplete": "new-password"}),
        help_text="An https address for a webhook, or an Apprise URL such as mailtos://…. The kind Slack has none. "
        "It is stored encrypted and never shown again. Leave this empty to keep the stored one.",
    )
    events = forms.MultipleChoiceField(
        choices=[(event.value, event.value) for event in Milestone],
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="With none chosen, it is told of batch.opened, batch.settled and attention.needed.",
    )
    only_agents = forms.ModelMultipleChoiceField(
        Agent.objects.order_by("slug"),
        label="Agents",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="With none chosen, it is told about every agent.",
    )
    only_rules = forms.CharField(
        label="Rules",
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="One name on each line. It is then told only of batches with an item under one of these rules.",
    )

    class Meta:
        model = Receiver
        fields = ("name", "kind", "channel", "events", "enabled")
        help_texts = {  # noqa: RUF012
            "channel": "For the kind Slack: the channel's id, its link or its #name. "
            "Everyone in the channel reads the arguments of calls, with secrets masked."
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["only_agents"] = list(self.instance.agents.all())
        self.initial["only_rules"] = "\n".join(self.instance.rules)


@admin.register(Receiver)
class ReceiverAdmin(ShowsSecrets):
    form = ReceiverForm
    secret_title = "The new signing secret"
    list_display = (
        "name",
        "kind",
        "destination",
        "enabled",
        "connection",
        "last_delivered_at",
        "failing_since",
        "last_error",
    )
    ordering = ("name",)
    actions = ("send_test", "retry", "replace_secret")

    def get_readonly_fields(self, request: HttpRequest, obj: Receiver | None = None) -> tuple[str, ...]:
        if obj is None:
            return ()
        where = "connection" if obj.kind == ReceiverKind.SLACK else "destination"
        return ("kind", where, "last_delivered_at", "failing_since", "last_error", "history")

    def get_fields(self, request: HttpRequest, obj: Receiver | None = None) -> list[Any]:
        settings = ["name", "kind", "url", "channel", "events", "only_agents", "only_rules", "enabled"]
        if obj:
            settings.remove("url" if obj.kind == ReceiverKind.SLACK else "channel")
        return list(dict.fromkeys([*settings, *self.get_readonly_fields(request, obj)]))

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        receivers.load_apprise_for(request.POST.get("url"))
        return super().add_view(request, *args, **kwargs)

    def change_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        receivers.load_apprise_for(request.POST.get("url"))
        return super().change_view(request, *args, **kwargs)

    def connection(self, receiver: Receiver) -> str | None:
        if receiver.kind == ReceiverKind.SLACK:
            return str(SlackConnection.current())
        return None

    def cautions(self, obj: Receiver) -> list[str]:
        unknown = receivers.unknown_rules(Receiver.objects.get(pk=obj.pk))
        return [f"None of its agents has a rule called “{name}”. Check the spelling." for name in unknown]

    def history(self, receiver: Receiver) -> str:
        return rows_link(Notification, "receiver", receiver.pk)

    def save_through_service(self, actor: Actor, obj: Any, form: Any) -> None:
        settings = form.changes
        agents = settings.pop("only_agents", None)
        if "only_rules" in settings:
            settings["rules"] = settings.pop("only_rules").splitlines()
        saved, obj.new_secret = receivers.save_receiver(
            actor=actor, receiver=None if form.is_new else obj, agents=agents, **settings
        )
        obj.pk = saved.pk

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: str | None = None) -> HttpResponse:
        if secret := obj.new_secret:
            return self.show_once(request, [(obj, secret)])
        return super().response_add(request, obj, post_url_continue)

    def is_in_use(self, row: Receiver, secret: str) -> bool:
        return bool(encryption.decrypt(row.sealed_secret, "The signing secret") == secret)

    def delete_model(self, request: HttpRequest, obj: Receiver) -> None:
        receivers.delete_receiver(actor=actor_of(request), receiver=obj)

    @admin.action(description="Send a test notification")
    def send_test(self, request: HttpRequest, chosen: QuerySet[Receiver]) -> None:
        for receiver in chosen:
            try:
                receivers.send_test(actor=actor_of(request), receiver=receiver)
                self.message_user(request, f"A test is on its way to {receiver}. Reload to see how it went.")
            except ApplicationError as error:
                self.message_user(request, f"{receiver}: {error.detail}", messages.ERROR)

    @admin.action(description="Retry what was not delivered")
    def retry(self, request: HttpRequest, chosen: QuerySet[Receiver]) -> None:
        count = sum(receivers.retry(actor=actor_of(request), receiver=receiver) for receiver in chosen)
        self.message_user(request, f"Notifications queued again: {count}.")

    @admin.action(description="Replace the signing secret")
    def replace_secret(self, request: HttpRequest, chosen: QuerySet[Receiver]) -> HttpResponse | None:
        if not (webhooks := chosen.filter(kind=ReceiverKind.WEBHOOK)):
            self.message_user(request, "Only a webhook has a signing secret.", messages.ERROR)
            return None
        with self.locked(request):
            if page := self.shown_again(request):
                return page
            secrets = [(each, receivers.replace_secret(actor=actor_of(request), receiver=each)) for each in webhooks]
            return self.show_once(request, secrets)


@admin.register(Notification)
class NotificationAdmin(ReadOnly):
    list_display = ("created_at", "receiver", "event", "status", "attempts", "error")
    list_filter = ("status", "receiver")
    list_select_related = ("receiver",)
