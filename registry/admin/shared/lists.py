"""The stock list of a model, made read-only and quick at a million rows."""

import json
import re
from functools import cached_property
from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import ChangeList
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import Field, Model, Q, QuerySet, TextField
from django.http import Http404, HttpRequest
from django.utils.html import format_html
from django.utils.text import capfirst

from evaluation.common.text import clip
from registry.admin.shared.pages import AdminView, IdConverter, Page, page_of, route
from registry.models import Text
from registry.models.base import OrderedJSONField
from registry.models.texts import SharesTexts
from registry.queries.searching import in_json_values, in_name
from registry.services.accounts import Right
from registry.templatetags.workspace import badge, when

COUNTED_AHEAD = 10_000


class BoundedPaginator(Paginator):
    """Counts only `COUNTED_AHEAD` rows past the current page, since a full count is slow."""

    page_asked = 1

    @cached_property
    def limit(self) -> int:
        return (self.page_asked - 1) * self.per_page + COUNTED_AHEAD

    @cached_property
    def count(self) -> int:
        rows: Any = self.object_list
        return rows.order_by().values("pk")[: self.limit].count()


class NearestPageList(ChangeList):
    """Shows the last page in place of one that is gone, as after an action has emptied it.

    Django would go back to the first page, and drop the filters and the search.
    """

    def get_results(self, request: HttpRequest) -> None:
        try:
            super().get_results(request)
        except IncorrectLookupParameters:
            pages = self.model_admin.get_paginator(request, self.queryset, self.list_per_page)
            self.page_num = pages.num_pages if self.page_num > 1 else 1
            super().get_results(request)


class RecordPage(Page):
    """Every field of one row, for the models that need no page of their own."""

    template = "registry/record.html"

    @property
    def rows(self) -> QuerySet[Any]:  # type: ignore[override]
        return self.listing.get_queryset(self.request)

    @property
    def listing(self) -> "ReadOnlyList":
        return self.kwargs["listing"]

    def context(self) -> dict[str, Any]:
        if not self.listing.has_view_permission(self.request):
            raise PermissionDenied
        shown = [field for field in self.row._meta.concrete_fields if field.name != "digest"]
        return {
            "title": str(self.row),
            "opts": self.row._meta,
            "entries": [(capfirst(field.verbose_name), self._value(field)) for field in shown],
        }

    def _value(self, field: Field) -> Any:
        value = getattr(self.row, field.name)
        if value is None:
            return "—"
        if isinstance(value, Model) and value._meta.app_label == "registry":
            return link(value)
        if isinstance(field, OrderedJSONField):
            return format_html("<pre>{}</pre>", json.dumps(value, indent=2, ensure_ascii=False))
        if isinstance(field, TextField):
            return format_html("<pre>{}</pre>", value)
        if isinstance(value, bool):
            return "Yes" if value else "No"
        return when(value) if field.name.endswith("_at") else value


class ReadOnlyList(admin.ModelAdmin):
    """A model's list, without Django's pages that write.

    `pages` adds ours: it maps the end of a URL name to a path and a view.
    """

    pages: dict[str, tuple[str, type[AdminView]]] = {}
    prefetch: tuple[str, ...] = ()
    """Related rows to fetch for one page. A join could make the database sort the whole table."""

    actions: Any = None
    ordering = ("-pk",)
    list_per_page = 50
    list_select_related = ()
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    empty_value_display = "—"

    def get_urls(self) -> list[Any]:
        prefix = f"{self.opts.app_label}_{self.opts.model_name}"
        stock = [each for each in super().get_urls() if each.name == f"{prefix}_changelist"]
        pages = {"change": ("<id:pk>/change/", RecordPage)} | self.pages
        ours = [
            route(self.admin_site, pattern, page, f"{prefix}_{name}")
            for name, (pattern, page) in pages.items()
        ]
        if "change" not in self.pages:
            ours[0].default_args = {"listing": self}
        return stock + ours

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.has_perm(Right.READ)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return "add" in self.pages and request.user.has_perm(Right.EDIT)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_changelist(self, request: HttpRequest, **_: Any) -> type[ChangeList]:
        return NearestPageList

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).prefetch_related(*self.prefetch)

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        """Allows only the filters' lookups. With others, such as regex, bad text causes a 500."""
        plain = "__" not in lookup or lookup.endswith(("__exact", "__isnull", "__isempty"))
        return plain and super().lookup_allowed(lookup, value, request)

    def get_paginator(self, request: HttpRequest, queryset: Any, per_page: int, *_: Any) -> Any:
        paginator = BoundedPaginator(queryset, per_page)
        page = request.GET.get("p", "")
        paginator.page_asked = max(int(page), 1) if page.isdecimal() and len(page) < 10 else 1
        return paginator

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        """`#12` finds an id. A related field is searched in its own table, which is smaller."""
        term = search_term.strip()
        if re.fullmatch(f"#{IdConverter.regex}", term):
            return queryset.filter(pk=term[1:]), False
        for word in term.split()[:10]:
            matches = Q()
            for field in self.search_fields:
                matches |= _containing(self.model, field, word)
            queryset = queryset.filter(matches)
        return queryset, False

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        context = {
            "title": capfirst(self.opts.verbose_name_plural),
            "section": self.opts.model_name,
        }
        try:
            return super().changelist_view(request, context)
        except OverflowError:  # SQLite raises it for an id beyond 64 bits
            raise Http404("No row has such an id.") from None

    @admin.display(description="status", ordering="status")
    def state(self, row: Any) -> str:
        return badge(row.status)

    @admin.display(description="created", ordering="pk")
    def created(self, row: Any) -> str:
        return when(row.created_at)


def link(row: Model | None) -> str:
    return format_html('<a href="{}">{}</a>', page_of(row), row) if row else "—"


def excerpt(text: str | None, length: int) -> str:
    """The start of a text, in its own writing direction."""
    return format_html('<span dir="auto">{}</span>', clip(text or "", length))


def _containing(model: Any, field: str, word: str) -> Q:
    name, _, rest = field.partition("__")
    if not rest:
        column, matches = model._meta.get_field(name), Q(**{f"{name}__icontains": word})
        if isinstance(column, OrderedJSONField):
            matches = in_json_values(name, word)
        elif name in ("name", "version"):
            matches = in_name(name, word)
        if isinstance(column, SharesTexts):
            texts = Text.objects.filter(content__icontains=word)
            links = model.texts.through.objects.filter(text__in=texts)
            matches |= Q(pk__in=links.values(model._meta.model_name))
        return matches
    related = model._meta.get_field(name).related_model
    return Q(**{f"{name}__in": related.objects.filter(_containing(related, rest, word))})
