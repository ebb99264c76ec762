"""Every error in one shape: `error`, `message`, `timestamp`, and any `fields` at fault."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any

from django.core.exceptions import DisallowedHost, SuspiciousOperation
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from django.views import defaults
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions
from rest_framework.response import Response

from evaluation.casefiles import CaseFileError
from evaluation.common.errors import InvalidInput
from evaluation.common.text import clean_text
from registry.errors import Busy, Duplicate, NotFound, Refusal
from registry.services.database import UNAVAILABLE

log = logging.getLogger(__name__)

CODES = {
    400: "VALIDATION_ERROR",
    401: "UNAUTHORIZED",
    403: "FORBIDDEN",
    404: "RESOURCE_NOT_FOUND",
    405: "METHOD_NOT_ALLOWED",
    409: "INVALID_STATE",
    413: "PAYLOAD_TOO_LARGE",
    415: "UNSUPPORTED_MEDIA_TYPE",
    429: "TOO_MANY_REQUESTS",
    500: "INTERNAL_ERROR",
    503: "UNAVAILABLE",
}
MOST_FAULTS_IN_A_MESSAGE = 10
MOST_PROBLEMS = 1000
NO_FIELD = "non_field_errors"


def error_body(status: int, message: str, fields: Mapping[str, list[str]] | None = None) -> dict:
    return {
        "error": CODES.get(status, CODES[400]),
        "message": clean_text(message),
        "timestamp": timezone.now().isoformat().replace("+00:00", "Z"),
        **({"fields": dict(fields)} if fields else {}),
    }


def error_response(status: int, message: str) -> JsonResponse:
    return JsonResponse(error_body(status, message), status=status)


def handle(error: Exception, context: Any) -> Response | None:
    status, message, headers = 400, str(error), {}
    fields: dict[str, list[str]] = {}
    match error:
        case exceptions.ValidationError() | InvalidInput():
            detail = error.fields if isinstance(error, InvalidInput) else error.detail
            for path, fault in _faults(detail):
                fields.setdefault(path, []).append(fault)
            said = [f"{path}: {f}" if path else f for path in fields for f in fields[path]]
            message = " ".join(said[:MOST_FAULTS_IN_A_MESSAGE])
            fields.pop("", None)
        case CaseFileError():
            for problem in error.problems[:MOST_PROBLEMS]:
                place = [f"{error.unit} {problem.row}" if problem.row else None, problem.column]
                where = clean_text(", ".join(filter(None, place)) or "file")
                fields.setdefault(where, []).append(clean_text(problem.message))
        case Refusal():
            status, fields = {NotFound: 404, Busy: 429}.get(type(error), 409), error.fields
        case exceptions.NotAuthenticated() | exceptions.AuthenticationFailed():
            status, headers = 401, {"WWW-Authenticate": "Bearer"}
            message += " Send 'Authorization: Bearer <token>'; see `evalreg token create`."
        case exceptions.APIException():
            status = error.status_code
        case _ if isinstance(error, UNAVAILABLE):
            log.warning("The database failed: %s", message.strip().partition("\n")[0])
            status, message = 503, "The database is busy or down, or cannot be written. Try again."
        case SuspiciousOperation():
            pass
        case _:
            return None
    body = error_body(status, message, fields)
    if isinstance(error, Duplicate):
        body["error"] = "DUPLICATE_RESOURCE"
    return Response(body, status=status, headers=headers)


def _faults(detail: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Flattens DRF's nested errors to paths such as `[2].rawOutput`."""
    if isinstance(detail, str):
        yield path, str(detail)
        return
    for key, inner in detail.items() if isinstance(detail, dict) else enumerate(detail):
        if key == NO_FIELD or (isinstance(detail, list) and isinstance(inner, str)):
            step = ""
        elif isinstance(key, int):
            step = f"[{key}]"
        else:
            step = f".{key}" if path else key
        yield from _faults(inner, path + step)


@csrf_exempt
def unknown_path(request: HttpRequest) -> HttpResponse:
    return error_response(404, "There is no such endpoint. See /swagger-ui/index.html.")


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        return error_response(400, "This Host is not among EVALREG_ALLOWED_HOSTS.")
    if request.path.startswith("/api"):
        return error_response(400, str(exception))
    return defaults.bad_request(request, exception)


def server_error(request: HttpRequest) -> HttpResponse:
    if request.path.startswith("/api"):
        return error_response(500, "The server failed. Its log has the cause.")
    return defaults.server_error(request)
