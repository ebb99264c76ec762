"""The three kinds of page: one that shows, a form, and a button's action."""

import re
from functools import cached_property
from typing import Any, TypeVar

from django.contrib import messages
from django.contrib.admin import AdminSite
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, register_converter, reverse
from django.urls.converters import IntConverter
from django.views import View

from evaluation.casefiles import CaseFileError
from evaluation.common.errors import InvalidInput
from registry.admin.shared.forms import ServiceForm
from registry.errors import Refusal
from registry.models import Workflow, WorkflowStatus
from registry.services.accounts import GROUP_WITH, Right

Row = TypeVar("Row", bound=Model)
REFUSALS = (InvalidInput, Refusal, CaseFileError)


class IdConverter(IntConverter):
    regex = "[0-9]{1,18}"  # what a 64-bit column holds


register_converter(IdConverter, "id")


def url(name: str, *args: Any, **query: Any) -> str:
    given = {key: value for key, value in query.items() if value is not None}
    return reverse(f"admin:{name}", args=args, query=given)


def page_of(row: Model, page: str = "change", **query: Any) -> str:
    return url(f"{row._meta.app_label}_{row._meta.model_name}_{page}", row.pk, **query)


def get_row(rows: QuerySet[Row], pk: Any) -> Row:
    row = rows.filter(pk=pk).first() if re.fullmatch(IdConverter.regex, str(pk)) else None
    if row is None:
        raise Http404(f"There is no {rows.model._meta.verbose_name} {pk} here.")
    return row


def row_from_query(request: HttpRequest, parameter: str, rows: QuerySet[Row]) -> Row | None:
    """The row that a query parameter names, or None when the parameter is left out."""
    pk = request.GET.get(parameter)
    return get_row(rows, pk) if pk else None


def active_workflows() -> QuerySet[Workflow]:
    return Workflow.objects.filter(status=WorkflowStatus.ACTIVE).order_by("name_key")


def route(site: AdminSite, pattern: str, page: type["AdminView"], name: str) -> URLPattern:
    return path(pattern, site.admin_view(page.as_view(site=site)), name=name)


class AdminView(View):
    """Checks the user's rights, and finds the row that the path names."""

    site: Any = None
    right = Right.READ
    right_to_write = Right.EDIT
    rows: QuerySet[Any]
    """The id in the path is looked up among these rows."""

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        _require(request, self.right)
        if request.method not in ("GET", "HEAD"):
            _require(request, self.right_to_write)
        return super().dispatch(request, *args, **kwargs)

    @cached_property
    def row(self) -> Any:
        return get_row(self.rows, self.kwargs["pk"])


class Page(AdminView):
    template: str
    title = ""
    section = ""
    """The entry of the top bar that this page belongs to."""

    def context(self) -> dict[str, Any]:
        return {}

    def get(self, request: HttpRequest, **_: Any) -> HttpResponseBase:
        return self.show()

    def show(self, **more: Any) -> TemplateResponse:
        common = self.site.each_context(self.request)
        context = common | {"title": self.title, "section": self.section} | self.context() | more
        return TemplateResponse(self.request, self.template, context)

    def paged(self, items: Any, size: int = 50) -> Any:
        return Paginator(items, size).get_page(self.request.GET.get("page"))


class Fragment(Page):
    """A part of a page, which the page's script fetches."""

    def show(self, **more: Any) -> TemplateResponse:
        return TemplateResponse(self.request, self.template, self.context() | more)


class FormPage(Page):
    """Hands a valid form to a service, and shows the service's refusal on the form."""

    template = "registry/form.html"
    right = Right.EDIT
    form_class: type[ServiceForm]
    button = "Save"

    def form_options(self) -> dict[str, Any]:
        return {}

    def save(self, form: Any) -> str | HttpResponseBase:
        """Returns where to go next, or the reply itself."""
        raise NotImplementedError

    def get(self, request: HttpRequest, **_: Any) -> HttpResponseBase:
        return self.show(form=self.form_class(**self.form_options()))

    def post(self, request: HttpRequest, **_: Any) -> HttpResponseBase:
        form = self.form_class(request.POST, request.FILES, **self.form_options())
        if form.is_valid():
            try:
                reply = self.save(form)
            except REFUSALS as error:
                form.refuse(error)
            else:
                return HttpResponseRedirect(reply) if isinstance(reply, str) else reply
        return self.show(form=form)

    def show(self, **more: Any) -> TemplateResponse:
        return super().show(button=self.button, **more)


class WorkflowFormPage(FormPage):
    """A form that makes something in a workflow, and asks which one if there are several."""

    @cached_property
    def workflow(self) -> Any:
        named = row_from_query(self.request, "workflowId", Workflow.objects.all())
        if named is None and len(only := Workflow.objects.all()[:2]) == 1:
            return only[0]
        return named

    def context(self) -> dict[str, Any]:
        return {"workflow": self.workflow}

    def get(self, request: HttpRequest, **_: Any) -> HttpResponseBase:
        return super().get(request) if self.workflow else self._choose()

    def post(self, request: HttpRequest, **_: Any) -> HttpResponseBase:
        return super().post(request) if self.workflow else self._choose()

    def _choose(self) -> HttpResponseBase:
        context = {"title": self.title, "section": self.section, "choices": active_workflows()}
        common = self.site.each_context(self.request)
        return TemplateResponse(self.request, "registry/choose_workflow.html", common | context)


class ActionPage(AdminView):
    """A button. A refusal is shown on the page that the button is on."""

    def act(self) -> str:
        """Returns where to go next."""
        raise NotImplementedError

    def origin(self) -> str:
        """Returns the page that the button is on."""
        return page_of(self.row)

    def post(self, request: HttpRequest, **_: Any) -> HttpResponseBase:
        try:
            return HttpResponseRedirect(self.act())
        except REFUSALS as error:
            messages.error(request, str(error))
            return HttpResponseRedirect(self.origin())


def _require(request: HttpRequest, right: Right) -> None:
    if not request.user.has_perm(right):
        group = GROUP_WITH[right]
        raise PermissionDenied(f"This needs the {group} group. An administrator can add you to it.")
