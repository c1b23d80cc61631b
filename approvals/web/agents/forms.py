"""An agent's settings, as people type them."""

from typing import Any

from django import forms
from django.contrib.auth.models import Group

from approvals.access import Actor
from approvals.agents import registry
from approvals.agents.credentials import checked_auth
from approvals.common.errors import ApplicationError
from approvals.core.runs import Protocol
from approvals.core.strict_json import read_json
from approvals.core.values import readable
from approvals.models import Agent
from approvals.models.agents import validate_headers

from ..settings_form import SettingsForm

_TYPED_AS_TEXT = ("answer_templates", "forward_headers", "client_tools")
_AUTH_FIELDS = ("token_url", "client_id", "client_secret", "scope", "audience", "token_endpoint_auth_method")
HOSTED_FIELDS = (
    *("request_fields", "clear_request_fields"),
    *(*_AUTH_FIELDS, "clear_auth"),
    *("client_certificate", "clear_client_certificate"),
)
_PLAIN_SETTINGS = [name for name in registry.SETTINGS if name not in _TYPED_AS_TEXT]


def _read(text: str) -> Any:
    try:
        return read_json(text)
    except ValueError as error:
        raise forms.ValidationError(str(error), "invalid") from None


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _as_typed(names: list[str] | None) -> str:
    """Use JSON where a list with commas would be read back as something else."""
    if names is None:
        return ""
    if names and _names(listed := ", ".join(names)) == names and listed[0] != "[":
        return listed
    return readable(names)


class _SecretBox(forms.Textarea):
    def format_value(self, value: Any) -> None:
        """A secret is never sent back, not even beside an error."""


class AgentForm(SettingsForm, forms.ModelForm[Agent]):
    secret_fields = (
        dict.fromkeys(("headers", "clear_headers"), "sealed_headers")
        | dict.fromkeys((*_AUTH_FIELDS, "clear_auth"), "sealed_auth")
        | dict.fromkeys(("client_certificate", "clear_client_certificate"), "sealed_client_certificate")
        | dict.fromkeys(("request_fields", "clear_request_fields"), "sealed_request_fields")
    )

    protocol = forms.ChoiceField(
        choices=[("", "Choose by the URL"), (Protocol.AG_UI.value, "AG-UI"), (Protocol.RESPONSES.value, "Responses")],
        required=False,
        help_text="Foundry's hosted agents and OpenAI's API speak Responses, at a URL that ends in /responses.",
    )
    request_fields = forms.CharField(
        required=False,
        widget=_SecretBox({"rows": 2, "placeholder": '{"model": "…", "tools": […]}', "autocomplete": "off"}),
        help_text="For Responses only: JSON that goes into each request. It is stored encrypted and never shown again.",
    )
    clear_request_fields = forms.BooleanField(label="Remove the stored request fields", required=False)
    dialect = forms.ChoiceField(
        choices=[
            ("", "Recognise it from each run"),
            *((dialect.name, dialect.title) for dialect in registry.AG_UI_DIALECTS.values()),
        ],
        required=False,
        help_text="A change applies to later requests for a decision, and not to one that is waiting.",
    )
    headers = forms.CharField(
        label="Secret headers",
        required=False,
        widget=_SecretBox({"rows": 2, "placeholder": "Authorization: Bearer …", "autocomplete": "off"}),
        help_text="One to a line. They are stored encrypted and never shown again. "
        "An empty box keeps any that are stored. {{thread_id}} in a value becomes the thread's id.",
    )
    clear_headers = forms.BooleanField(label="Remove the stored headers", required=False)
    token_url = forms.CharField(
        label="Token endpoint",
        required=False,
        help_text="For an agent whose tokens expire: the console gets new ones here, by OAuth 2 client credentials. "
        "These boxes are stored encrypted and never shown again. Leave them all empty to keep what is stored.",
    )
    client_id = forms.CharField(label="Client ID", required=False)
    client_secret = forms.CharField(required=False, widget=forms.PasswordInput({"autocomplete": "new-password"}))
    scope = forms.CharField(required=False, help_text="If the issuer asks for one.")
    audience = forms.CharField(required=False, help_text="If the issuer asks for one.")
    token_endpoint_auth_method = forms.ChoiceField(
        label="Send the client secret",
        required=False,
        choices=[("", "In a header, as most issuers expect"), ("client_secret_post", "In the request's body")],
    )
    clear_auth = forms.BooleanField(label="Remove the stored token settings", required=False)
    client_certificate = forms.CharField(
        required=False,
        widget=_SecretBox({"rows": 2, "placeholder": "-----BEGIN CERTIFICATE-----", "autocomplete": "off"}),
        help_text="For an agent that demands one: the certificate and its private key, pasted one after the other.",
    )
    clear_client_certificate = forms.BooleanField(label="Remove the stored certificate", required=False)
    groups = forms.ModelMultipleChoiceField(
        Group.objects.order_by("name"),
        label="Reviewer groups",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="With none chosen, every reviewer sees and decides this agent's work.",
    )
    using_groups = forms.ModelMultipleChoiceField(
        Group.objects.order_by("name"),
        label="Requester groups",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Who may ask, besides its reviewers and admins. With none chosen, every requester may.",
    )
    answer_templates = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 3, "spellcheck": "false"}),
        help_text='For interrupts whose answer the agent\'s author defined: {"approve": …, "reject": …}. '
        "They may use {{call_id}}, {{tool}}, {{arguments}} and {{reason}}.",
    )
    forward_headers = forms.CharField(
        required=False, help_text="The names of client headers that the gateway passes on, separated by commas."
    )
    client_tools = forms.CharField(
        required=False,
        help_text="The only tools that a chat application may declare, separated by commas, or [] for none. "
        "Leave this empty to allow any tool that the agent has never asked approval for.",
    )

    class Meta:
        model = Agent
        fields = _PLAIN_SETTINGS
        widgets = {"description": forms.Textarea({"rows": 2})}  # noqa: RUF012

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        agent = self.instance
        self.label_suffix = ""
        if agent.answer_templates:
            self.initial["answer_templates"] = readable(agent.answer_templates)
        else:
            self.initial["answer_templates"] = ""
        self.initial["forward_headers"] = ", ".join(agent.forward_headers)
        self.initial["client_tools"] = _as_typed(agent.client_tools)
        if self.is_new:
            self.initial["groups"] = []
        else:
            self.initial["groups"] = list(agent.reviewer_groups.all())
        if self.is_new:
            self.initial["using_groups"] = []
        else:
            self.initial["using_groups"] = list(agent.requester_groups.all())
        self.fields["recovery"].help_text = (
            "With automatic, the console itself asks again for approved calls that an agent left undone, "
            "where that cannot run one twice. Otherwise the chat waits until a reviewer does."
        )
        self.fields["deadline_seconds"].label = "Deadline, in seconds"
        self.fields["remind_seconds"].label = "Reminder, in seconds"
        self.fields["permit_seconds"].label = "Time to run an approved call, in seconds"
        self.fields["permit_seconds"].required = False
        self.fields["on_client_stop"].required = False
        self.fields["url"].required = bool(agent.url)
        if self.is_new:
            self.initial["protocol"] = ""
        for name in registry.SECRETS:
            if not getattr(agent, f"sealed_{name}"):
                del self.fields[f"clear_{name}"]

    def clean(self) -> None:
        super().clean()
        typed = {name: value for name in _AUTH_FIELDS if (value := self.cleaned_data.get(name))}
        try:
            self._auth: dict[str, Any] | None
            if typed:
                self._auth = checked_auth({"type": "oauth2", **typed})
            else:
                self._auth = None
        except ApplicationError as error:
            for each in error.errors:
                self.add_error(str(each.attr).removeprefix("auth."), each.detail)

    def clean_headers(self) -> dict[str, str] | None:
        if not (text := self.cleaned_data["headers"]):
            return None
        if text.startswith("{"):
            headers: dict[str, str] = _read(text)
        else:
            lines = [line.partition(":") for line in text.splitlines() if line.strip()]
            if not all(colon for _, colon, _ in lines):
                raise forms.ValidationError("Write each header as Name: value.", "invalid")
            headers = {name.strip(): value.strip() for name, _, value in lines}
        validate_headers(headers)
        return headers

    def clean_protocol(self) -> str:
        return str(self.cleaned_data["protocol"] or registry.protocol_of(self.cleaned_data.get("url", "")))

    def clean_request_fields(self) -> Any:
        if text := self.cleaned_data["request_fields"]:
            return _read(text)
        return None

    def clean_on_client_stop(self) -> str:
        return str(self.cleaned_data["on_client_stop"] or self.instance.on_client_stop)

    def clean_permit_seconds(self) -> int:
        given: int | None = self.cleaned_data["permit_seconds"]
        if given is None:
            return int(self.instance.permit_seconds)
        return given

    def clean_answer_templates(self) -> Any:
        if text := self.cleaned_data["answer_templates"]:
            return _read(text)
        return None

    def clean_forward_headers(self) -> list[str]:
        return _names(self.cleaned_data["forward_headers"])

    def clean_client_tools(self) -> Any:
        text = self.cleaned_data["client_tools"]
        if text.startswith("["):
            return _read(text)
        return _names(text) or None

    @property
    def lost_secrets(self) -> bool:
        """Say whether secrets were typed into a form that came back with errors, and so must be typed again."""
        boxes = ("headers", "client_secret", "client_certificate", "request_fields")
        return bool(self.errors and any(map(self.data.get, boxes)))

    def save_as(self, actor: Actor) -> Agent:
        """This raises `ApplicationError`."""
        data = self.changes
        return registry.save_agent(
            actor=actor,
            agent=None if self.is_new else self.instance,
            headers=data["headers"] or ({} if data.get("clear_headers") else None),
            auth=self._auth or ({} if data.get("clear_auth") else None),
            client_certificate=data["client_certificate"] or ("" if data.get("clear_client_certificate") else None),
            request_fields=data["request_fields"] or ({} if data.get("clear_request_fields") else None),
            reviewer_groups=[group.name for group in data["groups"]] if "groups" in data else None,
            requester_groups=[group.name for group in data["using_groups"]] if "using_groups" in data else None,
            **{name: data[name] for name in registry.SETTINGS if name in data},
        )


class NewAgentForm(AgentForm):
    """It first asks which kind the agent is. The page then shows only the fields of that kind."""

    kind = forms.ChoiceField(
        label="What kind is it?",
        choices=[
            ("ag-ui", "An agent with an address, which the console runs over AG-UI or Responses"),
            ("program", "A program that asks for itself: a job, a script, a pipeline, a coding agent or an MCP server"),
        ],
        initial="ag-ui",
        required=False,
        widget=forms.RadioSelect,
    )

    def clean(self) -> None:
        super().clean()
        if self.cleaned_data.get("kind") == "program":
            self.errors.pop("url", None)  # The box is hidden, so whatever was left in it does not count.
            self.cleaned_data["url"] = ""
        elif self.cleaned_data.get("url") == "":
            self.add_error("url", forms.ValidationError("Give the agent's address.", "required"))
