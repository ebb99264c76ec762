"""How the OpenAPI document describes what every endpoint shares."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiExample, OpenApiParameter, OpenApiResponse, extend_schema
from rest_framework import serializers

from registry.api.errors import CODES
from registry.api.fields import texts
from registry.api.views import PageQuery

READ_ERRORS = {
    400: "A value or parameter is not acceptable.",
    401: "A token is needed.",
    403: "The caller's groups do not allow this.",
    404: "No such row in this workflow.",
    503: "The database is busy or down.",
}
WRITE_ERRORS = READ_ERRORS | {
    409: "The name is taken, or the row's state does not allow this.",
    413: "The body is over the limit.",
    415: "The body is of another type.",
}
PAGE_HEADERS = [
    OpenApiParameter(name, kind, OpenApiParameter.HEADER, description=meaning, response=[200])
    for name, kind, meaning in (
        ("X-Total-Count", int, "The length of the whole list."),
        ("Link", str, "With `limit`: the first, last, previous and next pages."),
    )
]


class ErrorSerializer(serializers.Serializer):
    error = serializers.ChoiceField([*CODES.values(), "DUPLICATE_RESOURCE"])
    message = serializers.CharField()
    timestamp = serializers.DateTimeField()
    fields = serializers.DictField(child=texts(), required=False)  # type: ignore[assignment]


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = "registry.api.access.BearerAuthentication"
    name = "token"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        advice = "Make one with `evalreg token create`, or in the admin under API tokens."
        return {"type": "http", "scheme": "bearer", "description": advice}


class Schema(AutoSchema):
    def _get_response_bodies(self, direction: Any = "response") -> dict[str, Any]:
        responses = super()._get_response_bodies(direction)
        if not self.path.startswith("/api/"):
            return responses
        for status, meaning in (READ_ERRORS if self.method == "GET" else WRITE_ERRORS).items():
            body = {"error": CODES[status], "message": meaning, "timestamp": "2026-01-05T09:30:00Z"}
            example = OpenApiExample("Example", body, status_codes=[status])
            described = OpenApiResponse(ErrorSerializer, meaning, [example])
            responses[str(status)] = self._get_response_for_code(described, str(status))
        return responses

    def _get_request_for_media_type(self, serializer: Any, direction: Any = "request") -> Any:
        if self.method == "PATCH" and getattr(self.view, "action", None) != "partial_update":
            # The library takes every field of a PATCH to be optional.
            return self.resolve_serializer(serializer(), direction).ref, True
        return super()._get_request_for_media_type(serializer, direction)

    def _is_list_view(self, serializer: Any = None) -> bool:
        serializer = getattr(serializer, "response", serializer)
        return (
            serializer is not ErrorSerializer
            and not isinstance(serializer, ErrorSerializer)
            and super()._is_list_view(serializer)
        )


def documented(summary: str, *, example: Any = None, **details: Any) -> Any:
    examples = [OpenApiExample("Example", example, request_only=True)] if example else []
    return extend_schema(summary=summary, examples=examples, **details)


def listed(summary: str, *, query: type[PageQuery] = PageQuery, **details: Any) -> Any:
    return documented(summary, parameters=[query, *PAGE_HEADERS], **details)
