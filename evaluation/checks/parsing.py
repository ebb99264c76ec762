"""From a model's text to its answer. Nothing is repaired: a guess could pass a bad answer."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import regex

from evaluation.common.jsontext import JsonError, loads
from evaluation.common.text import clean_text, clip
from evaluation.common.values import kind_of, nfc

_VISIBLE = regex.compile(r"[^\s\p{Cc}\p{Cf}\p{DI}\u2800\ufffd]")
_OPENING_FENCE = re.compile(r"`{3,}+[ \t]*+([A-Za-z][\w+-]*+)?")
# A JSON string cannot hold a line break, so backticks at either end of a line are never in one.
_CLOSING_FENCE = re.compile(r"^[ \t]*+`{3,}+|(?<!`)`{3,}+[ \t\r]*+$", re.MULTILINE)


class ParseError(ValueError):
    """The message is the run's failure reason."""


class _Block(NamedTuple):
    language: str
    content: str
    closed: bool


def parse_output(raw: str, *, strict: bool = False) -> dict[str, Any]:
    """The object that the model answered with. `strict` refuses one in a fenced block."""
    value = parse_value(parse_text(raw), strict=strict)
    if not isinstance(value, dict):
        raise ParseError(f"The output is a JSON {kind_of(value)}, not an object.")
    if not value:
        raise ParseError("The output is an empty JSON object.")
    return value


def parse_value(text: str, *, strict: bool = False) -> Any:
    """The JSON value, of any type, in what `parse_text` returned."""
    try:
        value = loads(text)
    except JsonError as error:
        # Text that starts as an object is the answer; a fence further on cannot stand in for it.
        if text.startswith("{") or "```" not in text:
            raise _invalid(error) from None
        if strict:
            raise ParseError(
                "The output has a fenced block, but strictJson accepts only a bare JSON object."
            ) from None
        value = _fenced_value(text)
    return _cleaned(value)


def parse_text(raw: str) -> str:
    """The answer itself, trimmed, without a byte-order mark or a leading <think> block."""
    text = clean_text(raw).removeprefix("\ufeff").strip()
    if not _VISIBLE.search(text):
        raise ParseError("The output is blank.")
    if text.startswith("<think>"):
        _, closed, text = text.partition("</think>")
        if not closed:
            raise ParseError("The output ends inside its <think> block, before any answer.")
        if not _VISIBLE.search(text):
            raise ParseError("The output is blank after its <think> block.")
    return text.lstrip()


def _fenced_value(text: str) -> Any:
    """A broken attempt at JSON counts as an attempt, or a draft could pass for the answer."""
    attempts = [
        block
        for block in _blocks(text)
        if block.language == "json" or block.content.startswith("{")
    ]
    if not attempts:
        raise ParseError("The output is not valid JSON, and no fenced block holds a JSON object.")
    if len(attempts) > 1:
        raise ParseError(f"The output has {len(attempts)} fenced JSON blocks instead of one.")
    if not attempts[0].closed:
        raise ParseError("The output's fenced JSON block is never closed.")
    try:
        return loads(attempts[0].content)
    except JsonError as error:
        raise _invalid(error) from None


def _blocks(text: str) -> Iterator[_Block]:
    position = 0
    while opening := _OPENING_FENCE.search(text, position):
        closing = _CLOSING_FENCE.search(text, opening.end())
        end, position = closing.span() if closing else (len(text), len(text))
        yield _Block((opening[1] or "").lower(), text[opening.end() : end].strip(), bool(closing))


def _invalid(error: JsonError) -> ParseError:
    return ParseError(f"The output is not valid JSON. {error}")


def _cleaned(value: Any) -> Any:
    """Escapes can spell NUL and lone surrogates that the raw text did not hold."""
    if isinstance(value, str):
        return clean_text(value)
    if isinstance(value, list):
        return [_cleaned(child) for child in value]
    if isinstance(value, dict):
        seen = set()
        for key in value:
            # Checks could not tell such keys apart, so one value would hide the other.
            if (name := nfc(clean_text(key))) in seen:
                raise _invalid(JsonError(f"The key '{clip(key)}' is repeated."))
            seen.add(name)
        return {clean_text(key): _cleaned(child) for key, child in value.items()}
    return value
