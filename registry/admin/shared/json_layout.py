"""An answer's JSON, laid out from its text, so that numbers and repeated keys stay as written."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import regex

from evaluation.checks import PhraseCheck
from evaluation.checks.matching import passages
from evaluation.checks.parsing import ParseError, json_source, parse_text
from evaluation.common import jsontext
from evaluation.common.values import canonical, nfc
from registry.admin.shared.spans import Span, mark_of, spans_of

_START, _END = Span("", edge="start"), Span("", edge="end")
_PLAIN_KEY = regex.compile(r"\w+(?:[ .-]\w+)*")
# The two joiners are left alone, because they are part of the spelling of Persian and of emoji.
_ESCAPED = regex.compile(r'["\\]|(?![ \u200c\u200d])[\p{C}\p{Z}\p{DI}]')


class Field(NamedTuple):
    spans: list[Span]
    differs: bool = False


class _Number(str):
    """A number's own text."""


class _Members(list[list[Any]]):
    """An object's keys, each with its value."""


@dataclass(frozen=True)
class Layout:
    before: str
    source: str
    after: str
    value: list[Any]

    @classmethod
    def of(cls, raw: str, *, scored_as_json: bool) -> "Layout | None":
        """None unless the answer is an object or an array, or the checks found an object in it."""
        with suppress(ParseError, json.JSONDecodeError, RecursionError):
            source = json_source(parse_text(raw)) if scored_as_json else raw.strip()
            value = json.loads(
                source,
                object_pairs_hook=lambda pairs: _Members(map(list, pairs)),
                parse_int=_Number,
                parse_float=_Number,
                parse_constant=_Number,
            )
            before, found, after = raw.rpartition(source)
            too_deep = jsontext.deeper_than(2 * jsontext.MAX_DEPTH, value)
            if found and isinstance(value, list) and value and not too_deep:
                return cls(before.strip("\r\n"), source, after.strip("\r\n"), value)
        return None

    def fields(self, phrases: Sequence[PhraseCheck], other: "Layout | None") -> list[Field]:
        """A field for each member or item, with whatever the answer says around its JSON."""
        writer = _Writer(phrases, frozenset(self.source))
        ours, theirs = self._meanings(), other._meanings() if other else None

        def field(place: str | int, *spans: Span) -> Field:
            differs = ours and theirs and ours[place] != theirs.get(place)
            return Field(list(spans), bool(differs))

        if isinstance(self.value, _Members):
            fields = [field(nfc(key), *writer.member(key, each, "")) for key, each in self.value]
        else:
            items = enumerate(self.value)
            fields = [field(n, Span("  "), *writer.value(each, "  ")) for n, each in items]
            fields = [Field([Span("[")]), *fields, Field([Span("]")])]
        before, after = (
            [Field([_START, *spans_of(text, phrases), _END])] if text.strip() else []
            for text in (self.before, self.after)
        )
        return [*before, *fields, *after]

    def _meanings(self) -> dict[str | int, str] | None:
        """None for JSON that the checks refuse, in which a field has no one meaning."""
        with suppress(jsontext.JsonError):
            if isinstance(value := jsontext.loads(self.source), dict):
                return {nfc(key): canonical(each) for key, each in value.items()}
            return dict(enumerate(map(canonical, value)))
        return None


@dataclass(frozen=True)
class _Writer:
    phrases: Sequence[PhraseCheck]
    written: frozenset[str]
    """The characters that the source has as they are, and not only as escapes."""

    def member(self, key: str, value: Any, indent: str) -> Iterator[Span]:
        says_nothing = value is None or value is False or not value
        mark = "" if says_nothing else mark_of(next(passages({key: True})), self.phrases)
        name = self._escaped(key)
        name = name if _PLAIN_KEY.fullmatch(name) else f'"{name}"'
        yield from (_START, Span(name, mark), _END, Span(": "), *self.value(value, indent))

    def value(self, value: Any, indent: str) -> Iterator[Span]:
        deeper = f"{indent}  "
        if isinstance(value, _Number):
            mark = ""
            with suppress(jsontext.JsonError):
                mark = mark_of(next(passages(jsontext.loads(value))), self.phrases)
            yield Span(str(value), mark)
        elif isinstance(value, str):
            said = (Span(self._escaped(s.text), s.mark) for s in spans_of(value, self.phrases))
            yield from (_START, Span('"'), *said, Span('"'), _END)
        elif isinstance(value, _Members):
            yield Span("{")
            for key, child in value:
                yield from (Span(f"\n{deeper}"), *self.member(key, child, deeper))
            yield Span(f"\n{indent}}}" if value else "}")
        elif isinstance(value, list) and value:
            yield Span("[")
            for child in value:
                yield from (Span(f"\n{deeper}"), *self.value(child, deeper))
            yield Span(f"\n{indent}]")
        else:
            yield Span(json.dumps(value))

    def _escaped(self, text: str) -> str:
        """Keeps each escape but that of a line break, or of a character which can be seen."""

        def spelt(found: regex.Match[str]) -> str:
            as_it_is = found[0] == "\n" or (found[0] > "~" and found[0] in self.written)
            return found[0] if as_it_is else json.dumps(found[0])[1:-1]

        return _ESCAPED.sub(spelt, text)
