"""JSON, JSON Lines and YAML files, parsed strictly and with the line of each record."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from evaluation.casefiles.encoding import decode_text
from evaluation.casefiles.problems import CaseFileError, Problem, refusal
from evaluation.common import jsontext

Numbered = list[tuple[int, Any]]

_ITEM_START = re.compile(r"[^\s,]")
_JSON_LINES = re.compile(r"\s*\{.*\}\s*\{")


def load_document(data: bytes, *, filename: str) -> Any:
    """One document: JSON when the name ends in .json, and YAML otherwise."""
    text = decode_text(data, filename=filename)
    if filename.lower().endswith(".json"):
        return _load_json(text, filename)
    from evaluation.casefiles import yamltext

    return yamltext.load(text, filename)[0]


def json_records(text: str, filename: str) -> Numbered:
    if not text.strip():
        return []
    records = _list_of_cases(_load_json(text, filename), filename)
    return [(line, record) for record, (line, _) in zip(records, _items(text), strict=True)]


def jsonl_records(text: str, filename: str) -> Numbered:
    if text.lstrip().startswith("["):
        raise refusal(
            filename, "JSON Lines has one object on each line. For a list, rename it to .json."
        )
    numbered, problems = [], []
    # Not splitlines(): it also splits at characters that JSON allows inside a string.
    for line, content in enumerate(text.split("\n"), 1):
        if content.strip():
            try:
                numbered.append((line, jsontext.loads(content.lstrip("\ufeff"))))
            except jsontext.JsonError as error:
                cause = str(error).replace("at line 1, ", "at ")
                fix = _fix(error) or " Write one whole object on each line."
                problems.append(Problem(line, None, f"This is not valid JSON: {cause}{fix}"))
    if problems:
        raise CaseFileError(filename, problems, "line")
    return numbered


def yaml_records(text: str, filename: str) -> Numbered:
    from evaluation.casefiles import yamltext

    document, lines = yamltext.load(text, filename)
    if document is None:
        return []
    return list(zip(lines, _list_of_cases(document, filename), strict=True))


def _load_json(text: str, filename: str) -> Any:
    try:
        return jsontext.loads(text)
    except jsontext.JsonError as error:
        fix = _fix(error)
        if _JSON_LINES.match(text):
            fix = " A file with one object on each line must end in .jsonl."
        message = f"This is not valid JSON: {error}{fix}"
        raise refusal(filename, message, _line_of(error, text)) from None


def _fix(error: jsontext.JsonError) -> str:
    """Advice for the usual slips of hand-written JSON, which the parser does not name."""
    cause = error.__context__
    if not isinstance(cause, json.JSONDecodeError):
        return ""
    before, after = cause.doc[: cause.pos].rstrip(), cause.doc[cause.pos :]
    if after.startswith(("//", "/*", "#")):
        return " JSON has no comments: remove this one, or use YAML."
    if after.startswith(("]", "}")) and before.endswith(","):
        return " Remove the comma after the last item."
    if after.startswith(("'", "\u201c")):
        return " Use straight double quotes."
    return ""


def _line_of(error: jsontext.JsonError, text: str) -> int | None:
    if isinstance(error.__context__, json.JSONDecodeError):
        return error.__context__.lineno
    # A repeated key or a NaN comes with no position, so find the item that has it.
    if text.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            for line, item in _items(text):
                try:
                    jsontext.loads(item)
                except jsontext.JsonError:
                    return line
    return None


def _items(text: str) -> Iterator[tuple[int, str]]:
    """The line and the text of each item in the first list of a JSON document."""
    decoder = json.JSONDecoder()
    line, counted, end = 1, 0, text.index("[") + 1
    while (found := _ITEM_START.search(text, end)) and found[0] != "]":
        start = found.start()
        line += text.count("\n", counted, start)
        counted, end = start, decoder.raw_decode(text, start)[1]
        yield line, text[start:end]


def _list_of_cases(document: Any, filename: str) -> list[Any]:
    if isinstance(document, dict) and list(document) == ["cases"]:
        document = document["cases"]
    if not isinstance(document, list):
        raise refusal(
            filename, "The file must hold a list of cases, alone or under the one key 'cases'."
        )
    return document
