"""Request bodies: bounded, and strict about what counts as JSON."""

from typing import IO, Any

from rest_framework.exceptions import APIException, ParseError
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import BaseParser

from evaluation.common.errors import InvalidInput
from evaluation.common.jsontext import JsonError, check_storable, loads
from evaluation.common.text import clip

BODY_LIMIT_MB = 5
BULK_LIMIT_MB = 100


class TooLarge(APIException):
    status_code = 413


def check_size(request: Any, limit_mb: int) -> None:
    length = request.META.get("CONTENT_LENGTH") or "0"
    if length.isdecimal() and int(length) > limit_mb * 2**20:
        raise TooLarge(f"The body is over the limit of {limit_mb} MB.")


class StrictJSONParser(BaseParser):
    # With a JSONParser, DRF would apply Django's global size limit instead of the route's.
    media_type = "application/json"

    def parse(self, stream: IO[Any], media_type: Any = None, parser_context: Any = None) -> Any:
        try:
            data = loads(stream.read().decode("utf-8-sig"))
        except UnicodeDecodeError as error:
            raise ParseError(f"The body is not UTF-8 (byte {error.start}).") from None
        except JsonError as error:
            raise ParseError(f"The body is not valid JSON: {error}") from None
        for name, value in data.items() if isinstance(data, dict) else [("", data)]:
            try:
                check_storable(name)
                check_storable(value)
            except JsonError as error:
                raise InvalidInput({clip(name): [str(error)]}) from None
        return data


class AlwaysJSON(DefaultContentNegotiation):
    """Answers whatever `Accept` says, so that a browser's address bar works too."""

    def select_renderer(self, request: Any, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], renderers[0].media_type
