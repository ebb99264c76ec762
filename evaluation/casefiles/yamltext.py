"""YAML as a friendlier spelling of JSON.

Values are built from the parser's events, because PyYAML's loaders guess types (`NO` is false,
`007` is 7), let a repeated key win, and put no bound on nesting or on what aliases expand to.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from evaluation.casefiles.problems import CaseFileError, quote, refusal
from evaluation.common import jsontext

MAX_DEPTH = 100
MAX_ALIASED_SIZE = 20_000_000  # roughly, characters

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_NO_BREAK_SPACE = re.compile(r":\xa0|^ *-?\xa0", re.MULTILINE)
_WORDS = {
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys(("null", "Null", "NULL", "~", ""), None),
}
_TEXT_TAG = "tag:yaml.org,2002:str"
_HARMLESS_TAGS = (None, "!", _TEXT_TAG, "tag:yaml.org,2002:map", "tag:yaml.org,2002:seq")


def load(text: str, filename: str) -> tuple[Any, list[int]]:
    """The document, and the line of each item of its outermost list."""
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        builder = _Builder(yaml.parse(text, Loader=loader), filename)
        return builder.document(), builder.item_lines
    except yaml.MarkedYAMLError as error:
        start = error.context_mark
        context = f" ({error.context} from line {start.line + 1})" if start else ""
        fix = (
            "Replace each no-break space after ':' or in an indent with a plain one."
            if _NO_BREAK_SPACE.search(text)
            else "Indent with spaces, and quote text that holds ': ' or begins with a symbol."
        )
        raise refusal(
            filename,
            f"This is not valid YAML: {error.problem}{context}. {fix}",
            error.problem_mark.line + 1 if error.problem_mark else None,
        ) from None
    except (yaml.YAMLError, UnicodeError):
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        raise refusal(
            filename,
            "YAML does not allow control characters. Remove it, or write it in double quotes "
            'as an escape such as "\\x1b".',
            text.count("\n", 0, found.start()) + 1 if found else None,
        ) from None


def dump(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=100)


class _Builder:
    def __init__(self, events: Iterator[Any], filename: str) -> None:
        self.item_lines: list[int] = []
        self._events = events
        self._filename = filename
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = 0
        self._aliased_size = 0

    def document(self) -> Any:
        documents: list[Any] = []
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self._value(next(self._events), 0)
                if value is None:
                    continue
                if documents:
                    raise self._refusal(
                        event, "A second document begins here. Remove the '---' and join the two."
                    )
                documents.append(value)
        return documents[0] if documents else None

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if depth > MAX_DEPTH:
            raise self._refusal(event, f"Values are nested over {MAX_DEPTH} deep. Flatten them.")
        if event.tag not in _HARMLESS_TAGS:
            raise self._refusal(
                event,
                f"The tag {quote(event.tag)} is not supported. Remove it, or put quotes around "
                "text that begins with '!'.",
            )
        size_before = self._size
        self._size += 4
        if isinstance(event, yaml.SequenceStartEvent):
            value: Any = self._sequence(depth)
        elif isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(depth)
        else:
            value = self._scalar(event)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._size - size_before)
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise self._refusal(
                event,
                f"No finished anchor is named {quote(event.anchor)}. Define it earlier, or put "
                "quotes around text that begins with '*'.",
            )
        value, size = self._anchors[event.anchor]
        self._size += size
        self._aliased_size += size
        if self._aliased_size > MAX_ALIASED_SIZE:
            raise self._refusal(event, "The aliases expand to too much data. Use fewer.")
        return value

    def _scalar(self, event: Any) -> Any:
        text = event.value
        self._size += len(text)
        if event.style or event.tag:
            return text
        if not _NUMBER.fullmatch(text):
            return _WORDS.get(text, text)
        try:
            return jsontext.loads(text)
        except jsontext.JsonError:
            raise self._refusal(
                event, f"{quote(text)} is too large for a number. Put quotes around it."
            ) from None

    def _sequence(self, depth: int) -> list[Any]:
        items, lines = [], []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            lines.append(event.start_mark.line + 1)
            items.append(self._value(event, depth + 1))
        self.item_lines = lines  # the outermost list ends last
        return items

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        own_keys = set()
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise self._refusal(
                    event, "A key must be text. Put quotes around text that begins with '{'."
                )
            key = event.value
            self._size += len(key)
            value = self._value(next(self._events), depth + 1)
            if key == "<<" and not event.style:
                self._merge(event, value, mapping)
            elif key in own_keys:
                raise self._refusal(
                    event, f"The key {quote(key)} is repeated. Remove one, or add a missing '- '."
                )
            else:
                own_keys.add(key)
                mapping[key] = value
        return mapping

    def _merge(self, event: Any, value: Any, mapping: dict[str, Any]) -> None:
        for defaults in value if isinstance(value, list) else [value]:
            if not isinstance(defaults, dict):
                raise self._refusal(event, "'<<' merges mappings only, as in '<<: *defaults'.")
            for key, default in defaults.items():
                mapping.setdefault(key, default)

    def _refusal(self, event: Any, message: str) -> CaseFileError:
        return refusal(self._filename, message, event.start_mark.line + 1)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    style = None
    if _NUMBER.fullmatch(text) or not text.replace("\n", "").isprintable():
        style = '"'  # PyYAML would leave 1e3 bare, and only this style escapes odd line breaks
    elif "\n" in text:
        style = "|"
    return dumper.represent_scalar(_TEXT_TAG, text, style)


_Dumper.add_representer(str, _represent_text)
