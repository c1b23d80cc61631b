"""What every admin page shares."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib import admin, messages
from django.db import models, transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.html import format_html, format_html_join

from approvals.access import Actor
from approvals.accounts import users
from approvals.common.errors import ApplicationError
from approvals.core.values import readable, storable
from approvals.models.fields import ExactJSONField
from approvals.presenting.presenter import Presenter
from approvals.web.base import actor_of, add_form_errors

_LONGEST_SHOWN = 100_000


def rows_link(model: type[models.Model], field: str, pk: object) -> str:
    """Make a link to the list of the rows whose `field` points at `pk`."""
    url = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
    return format_html('<a href="{}?{}__id__exact={}">{}</a>', url, field, pk, model._meta.verbose_name_plural)


class Page(admin.ModelAdmin[Any]):
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER

    class Media:
        css = {"all": ("admin/css/console.css",)}  # noqa: RUF012

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        # Django's bulk delete would go around the services.
        return {name: action for name, action in super().get_actions(request).items() if name != "delete_selected"}

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        return super().get_object(request, storable(object_id), from_field)

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        return "\0" not in value and super().lookup_allowed(lookup, value, request)  # PostgreSQL refuses NUL


class Managed(Page):
    """A page that saves and deletes through services. A service's error is shown, and changes nothing."""

    def save_through_service(self, actor: Actor, obj: Any, form: Any) -> None:
        """Store the valid form's record with its related rows, and leave its primary key on `obj`."""
        raise NotImplementedError

    @contextmanager
    def locked(self, request: HttpRequest, object_id: str | None = None) -> Iterator[None]:
        """Make a post wait for other admins' posts, and keep its record from changing between read and save."""
        if request.method != "POST":
            yield
            return
        with transaction.atomic():
            users.lock_admins()
            if object_id and (row := self.get_object(request, object_id)):
                self.get_queryset(request).select_for_update(no_key=True).filter(pk=row.pk).first()
            yield

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        with self.locked(request):
            return super().add_view(request, *args, **kwargs)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        with self.locked(request, object_id):
            return super().change_view(request, object_id, *args, **kwargs)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        page = self
        form_class = super().get_form(request, obj, change=change, **kwargs)

        class Form(form_class):  # type: ignore[valid-type,misc]
            actor = actor_of(request)

            def is_valid(self) -> bool:
                """Django admin shows only validation errors on a form, so the service is validation's last step."""
                try:
                    if super().is_valid():
                        with transaction.atomic():
                            page.save_through_service(self.actor, self.save(commit=False), self)
                except ApplicationError as error:
                    add_form_errors(self, error)
                return not self.errors

        return Form

    def save_form(self, request: HttpRequest, form: Any, change: bool) -> Any:
        return form.instance

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        """The service has saved it already."""

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        if change:
            form.note_saved()
        for caution in self.cautions(form.instance):
            self.message_user(request, caution, messages.WARNING)

    def cautions(self, obj: Any) -> list[str]:
        """Give what the admin should know about the record that they have just saved."""
        return []

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """The service decides what may be deleted. Django would load every row that points here, to list them."""
        return [str(each) for each in objs], {self.opts.verbose_name_plural: len(objs)}, set(), []

    def delete_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return super().delete_view(request, *args, **kwargs)
        except ApplicationError as error:
            self.message_user(request, error.detail, messages.ERROR)
            return HttpResponseRedirect("../change/")


def as_text(name: str, label: object) -> Callable[[models.Model], str]:
    @admin.display(description=str(label))
    def show(row: models.Model) -> str:
        value = getattr(row, name)
        if isinstance(value, str):
            text = storable(value)
        elif value is None:
            text = ""
        else:
            text = readable(value)
        if (more := len(text) - _LONGEST_SHOWN) > 0:
            text = f"{text[:_LONGEST_SHOWN]}\n… and {more:,} more characters"
        return format_html('<pre class="recorded">{}</pre>', text)

    show.__name__ = name
    return show


class ReadOnly(Page):
    """Shows every column as text, whatever an agent put in it. Lists load only the columns that they show."""

    ordering = ("-pk",)
    sortable_by = ()
    list_per_page = 50

    def __init__(self, model: type[models.Model], site: admin.AdminSite) -> None:
        super().__init__(model, site)
        columns = [field for field in model._meta.concrete_fields if not isinstance(field, models.BinaryField)]
        self._long = [field for field in columns if isinstance(field, ExactJSONField | models.TextField)]
        self._shown: list[Any] = [
            as_text(field.name, field.verbose_name) if field in self._long else field.name for field in columns
        ]

    def has_add_permission(self, *_: Any, **__: Any) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        if self._relations():
            return [*self._shown, "related"]
        return self._shown

    get_readonly_fields = get_fields

    def get_queryset(self, request: HttpRequest) -> models.QuerySet[Any]:
        unlisted = [field.name for field in self._long if field.name not in self.list_display]
        return super().get_queryset(request).defer(*unlisted)

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        if row := super().get_object(request, object_id, from_field):
            return Presenter().shown(self.model._default_manager.get(pk=row.pk))  # This one has all its columns.
        return None

    def _relations(self) -> list[Any]:
        return [each for each in self.opts.related_objects if self.admin_site.is_registered(each.related_model)]

    def related(self, row: models.Model) -> str:
        links = [[rows_link(each.related_model, each.field.name, row.pk)] for each in self._relations()]
        return format_html_join(", ", "{}", links)
