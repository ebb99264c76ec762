"""What all the viewsets share: the workflow in the path, typed input and complete lists."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header
from rest_framework import serializers
from rest_framework.renderers import JSONRenderer
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.viewsets import GenericViewSet

from evaluation.common.specs import camel
from registry.api.fields import NoFields, Query
from registry.api.parsers import BODY_LIMIT_MB, check_size
from registry.models import Workflow
from registry.queries.paging import CHUNK, pages, slice_ids
from registry.services.accounts import Right
from registry.services.validation import find

LARGEST = 2**31


class PageQuery(Query):
    limit = serializers.IntegerField(required=False, min_value=1, max_value=LARGEST)
    offset = serializers.IntegerField(required=False, min_value=0, max_value=LARGEST)


class RegistryViewSet(GenericViewSet):
    # A route overrides these two where it needs more: see urls.py.
    right_to_write = Right.EDIT
    body_limit_mb = BODY_LIMIT_MB
    lookup_url_kwarg: str
    serializer_class: Any

    def initial(self, request: Any, *args: Any, **kwargs: Any) -> None:
        check_size(request, self.body_limit_mb)
        super().initial(request, *args, **kwargs)

    @cached_property
    def workflow(self) -> Workflow:
        return find(Workflow.objects.all(), self.kwargs["workflowId"])

    @property
    def author(self) -> Any:
        return self.request.user if self.request.user.is_authenticated else None

    def rows(self) -> QuerySet[Any]:
        assert self.queryset is not None
        return self.queryset.filter(workflow=self.workflow)

    def get_object(self) -> Any:
        return find(self.rows(), self.kwargs[self.lookup_url_kwarg])

    def body(self, serializer_class: Any = None, **options: Any) -> Any:
        serializer_class = serializer_class or self.serializer_class
        return _validated(serializer_class(data=self.request.data, **options))

    def object_without_body(self) -> Any:
        """The row for an action that takes no fields, which are refused rather than ignored."""
        row = self.get_object()
        self.body(NoFields)
        return row

    def query(self, serializer_class: type[Query]) -> dict[str, Any]:
        return _validated(serializer_class(data=self.request.query_params))

    def pair(self, serializer_class: type[Query]) -> tuple[Any, Any]:
        """The baseline and the candidate that the query names."""
        query = self.query(serializer_class)
        ids = [(name, pk) for name, pk in query.items() if name.endswith("_id")]
        baseline, candidate = (find(self.rows(), pk, field=camel(name)) for name, pk in ids)
        return baseline, candidate

    def show(self, row: Any, *, status: int = 200) -> Response:
        return Response(self.get_serializer(row).data, status=status)

    def retrieve(self, *_: Any, **__: Any) -> Response:
        return self.show(self.get_object())

    def list(self, *_: Any, **__: Any) -> HttpResponseBase:
        return self.show_all(self.rows())

    def show_all(
        self,
        rows: QuerySet[Any],
        serializer_class: Any = None,
        *,
        newest_first: bool = True,
        page: dict[str, Any] | None = None,
        settled_total: int | None = None,
    ) -> HttpResponseBase:
        """A long list is streamed, so that it is complete without ever being in memory.

        `settled_total` is the length of a list that no longer grows, if the caller knows it.
        """
        serializer_class = serializer_class or self.serializer_class
        page = self.query(PageQuery) if page is None else page
        total = rows.count() if settled_total is None else settled_total
        offset = page.get("offset", 0)
        count = min(page.get("limit", total), max(total - offset, 0))
        headers = {"X-Total-Count": str(total), **self._links(total, offset, page.get("limit"))}

        # Paging over bare ids spares the database from joining the rows that it skips.
        ids = rows.order_by("-pk" if newest_first else "pk").values_list("pk", flat=True)
        wanted = min(count, CHUNK + 1)
        if settled_total and 0 <= (behind := total - offset - wanted) < offset:
            first = slice_ids(ids.reverse(), behind, wanted)[::-1]  # fewer rows to skip
        else:
            first = slice_ids(ids, offset, wanted)
        if len(first) <= CHUNK:
            # Given only the list, PostgreSQL may test every row that the other filters match.
            span = min(first, default=0), max(first, default=0)
            found = rows.filter(pk__in=first, pk__range=span).order_by(*ids.query.order_by)
            return Response(serializer_class(found, many=True).data, headers=headers)
        rest = rows.filter(**{"pk__lte" if newest_first else "pk__gte": first[0]})
        chunks = _as_json_array(pages(rest, newest_first=newest_first), serializer_class, count)
        return StreamingHttpResponse(chunks, content_type="application/json", headers=headers)

    def _links(self, total: int, offset: int, limit: int | None) -> dict[str, str]:
        if limit is None:
            return {}
        starts = {"first": 0, "last": max(total - 1, 0) // limit * limit}
        if offset:
            starts["prev"] = max(offset - limit, 0)
        if offset + limit < total:
            starts["next"] = offset + limit
        here = self.request.build_absolute_uri()
        # Behind a proxy that ends TLS, an http link would send the client's token in the clear.
        if (public := f"https://{self.request.get_host()}") in settings.CSRF_TRUSTED_ORIGINS:
            here = public + self.request.get_full_path()
        links = (
            f'<{replace_query_param(here, "offset", start)}>; rel="{relation}"'
            for relation, start in starts.items()
        )
        return {"Link": ", ".join(links)}


def download(content: bytes, filename: str, media_type: str) -> HttpResponse:
    disposition = content_disposition_header(True, filename)
    return HttpResponse(content, media_type, headers={"Content-Disposition": disposition})


def _validated(serializer: serializers.BaseSerializer) -> Any:
    serializer.is_valid(raise_exception=True)
    return serializer.validated_data


def _as_json_array(
    row_pages: Iterator[list[Any]], serializer_class: Any, count: int
) -> Iterator[bytes]:
    # The serializer is not given the rows: it is a reference cycle, and would keep them in memory.
    serializer = serializer_class(many=True)
    yield b"["
    for number, rows in enumerate(row_pages):
        items = JSONRenderer().render(serializer.to_representation(rows[:count]))[1:-1]
        yield b"," + items if number else items
        count -= len(rows)
        if count <= 0:
            break
    yield b"]"
