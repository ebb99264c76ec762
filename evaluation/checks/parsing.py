"""From a model's text to its answer. Nothing is repaired: a guess could pass a bad answer."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import regex

from evaluation.checks.reasoning import Unfinished, without_reasoning
from evaluation.common.jsontext import JsonError, loads
from evaluation.common.text import clean_text, clip
from evaluation.common.values import kind_of, nfc

MAX_VALUES = 100_000

_STRING = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?')
_OBJECT = re.compile(r"""\{\s*+["']""")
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
    start: int
    end: int


def parse_output(raw: str, *, strict: bool = False) -> dict[str, Any]:
    """The object that the model answered with. `strict` refuses one in a fenced block."""
    return parse_object(parse_text(raw), strict=strict)


def parse_object(text: str, *, strict: bool = False) -> dict[str, Any]:
    """The JSON object in what `parse_text` returned."""
    value = parse_value(text, strict=strict)
    if not isinstance(value, dict):
        raise ParseError(f"The output is a JSON {kind_of(value)}, not an object.")
    if not value:
        raise ParseError("The output is an empty JSON object.")
    return value


def parse_value(text: str, *, strict: bool = False) -> Any:
    """The JSON value, of any type, in what `parse_text` returned."""
    _refuse_too_many(text)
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
    return value if text.isascii() and "\\u" not in text else _cleaned(value)


def parse_text(raw: str) -> str:
    """The answer itself, trimmed, without a byte-order mark or the model's reasoning."""
    text = clean_text(raw).removeprefix("\ufeff").strip()
    if not _VISIBLE.search(text):
        raise ParseError("The output is blank.")
    try:
        text = without_reasoning(text)
    except Unfinished as block:
        raise ParseError(f"The output ends inside its {block}, before any answer.") from None
    if not _VISIBLE.search(text):
        raise ParseError("The output is blank after its reasoning.")
    return text.strip()


def visible_text(raw: str) -> str | None:
    """What `parse_text` gives, or None if the reply says nothing."""
    try:
        return parse_text(raw)
    except ParseError:
        return None


def around_json(reply: str, text: str) -> str:
    """The reply without the JSON of its answer, which `parse_text` gave as `text`."""
    if reply == text and "```" not in text:
        return ""
    try:
        parse_value(text)
    except ParseError:
        return reply
    fenced = [] if text.startswith(("{", "[", '"')) else _attempts(list(_blocks(text)))
    if fenced:
        text = text[fenced[0].start : fenced[0].end]
    before, _, after = reply.rpartition(text)
    return f"{before}\n{after}".strip()


def json_source(text: str) -> str:
    """The part of what `parse_text` returned that `parse_value` reads as JSON."""
    fenced = [] if text.startswith(("{", "[")) else _attempts(list(_blocks(text)))
    return fenced[0].content if fenced else text


def _attempts(blocks: list[_Block]) -> list[_Block]:
    return [b for b in blocks if b.language == "json" or b.content.startswith("{")]


def _refuse_too_many(text: str) -> None:
    """Counts without parsing, since it is the parsed values that fill the memory."""
    if len(text) > 2 * MAX_VALUES and text.count(",") + text.count("[") > MAX_VALUES:
        bare = _STRING.sub("", text)
        if bare.count(",") + bare.count("[") > MAX_VALUES:
            raise ParseError(f"The output has over {MAX_VALUES:,} JSON values, which is the limit.")


def _fenced_value(text: str) -> Any:
    """A broken attempt at JSON counts as an attempt, or a draft could pass for the answer."""
    blocks = list(_blocks(text))
    attempts = _attempts(blocks)
    if not attempts:
        raise ParseError("The output is not valid JSON, and no fenced block holds a JSON object.")
    if len(attempts) > 1:
        raise ParseError(f"The output has {len(attempts)} fenced JSON blocks instead of one.")
    if not attempts[0].closed:
        raise ParseError("The output's fenced JSON block is never closed.")
    later = blocks[blocks.index(attempts[0]) :]
    ends = [*(block.start for block in later[1:]), len(text)]
    if any(_OBJECT.search(text, block.end, end) for block, end in zip(later, ends, strict=True)):
        raise ParseError("The output has another JSON object after its fenced block.")
    try:
        return loads(attempts[0].content)
    except JsonError as error:
        raise _invalid(error) from None


def _blocks(text: str) -> Iterator[_Block]:
    position = 0
    while opening := _OPENING_FENCE.search(text, position):
        closing = _CLOSING_FENCE.search(text, opening.end())
        end, position = closing.span() if closing else (len(text), len(text))
        language, content = (opening[1] or "").lower(), text[opening.end() : end].strip()
        yield _Block(language, content, bool(closing), opening.start(), position)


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
