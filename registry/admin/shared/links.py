"""Addresses of admin pages, and the ids that arrive in them."""

import re
from typing import Any, TypeVar

from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest
from django.urls import register_converter, reverse
from django.urls.converters import IntConverter

Row = TypeVar("Row", bound=Model)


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
