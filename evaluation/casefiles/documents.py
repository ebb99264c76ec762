"""JSON, JSON Lines and YAML files, parsed strictly and with the line of each record."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from evaluation.casefiles.encoding import TextFile, decode_text
from evaluation.casefiles.problems import MAX_PROBLEMS, CaseFileError, Problem, quote, refusal
from evaluation.common import jsontext

Numbered = Iterator[tuple[int, Any]]

_ITEM_START = re.compile(r"[^\s,]")
_KEYS_ONLY = json.JSONDecoder(object_pairs_hook=lambda pairs: tuple(key for key, _ in pairs))
_VALUE_START = re.compile(r"[^\s:]")
_JSON_LINES = re.compile(r"\s*\{.*\}\s*\{")


def load_document(data: bytes, *, filename: str) -> Any:
    """One document: JSON when the name ends in .json, and YAML otherwise."""
    text = decode_text(data, filename=filename)
    if filename.lower().endswith(".json"):
        return _load_json(text, filename)
    from evaluation.casefiles import yamltext

    return yamltext.load(text, filename)[0]


def json_records(file: TextFile) -> Numbered:
    if _has_json_lines(file):
        yield from jsonl_records(file)
        return
    text = file.read()
    if not text.strip():
        return
    for line, item in _items(text, _start_of_list(text, file.filename)):
        try:
            record = jsontext.loads(item)
        except jsontext.JsonError as error:
            raise refusal(file.filename, f"This is not valid JSON: {error}", line) from None
        yield line, record


def _has_json_lines(file: TextFile) -> bool:
    """Data sets often give JSON Lines the name .json."""
    if not file.starts_with("{"):
        return False
    first, *more = islice(filter(None, map(str.strip, file.lines())), 2)
    if not (more and first.endswith("}")):
        return False
    with suppress(ValueError, RecursionError):
        return isinstance(json.loads(first), dict)
    return False


def jsonl_records(file: TextFile) -> Numbered:
    """Lines that are not JSON are reported together, after the last line."""
    if file.starts_with("["):
        raise refusal(
            file.filename,
            "JSON Lines has one object on each line. For a list, rename it to .json.",
        )
    problems = []
    for line, content in enumerate(file.lines(), 1):
        if not content.strip():
            continue
        try:
            record = jsontext.loads(content.lstrip("\ufeff").removesuffix("\n"))
        except jsontext.JsonError as error:
            cause = str(error).replace("at line 1, ", "at ")
            fix = _fix(error) or " Write one whole object on each line."
            problems.append(Problem(line, None, f"This is not valid JSON: {cause}{fix}"))
            if len(problems) >= MAX_PROBLEMS:
                break
        else:
            yield line, record
    if problems:
        raise CaseFileError(file.filename, problems, "line")


def yaml_records(file: TextFile) -> Numbered:
    from evaluation.casefiles import yamltext

    document, lines = yamltext.load(file.read(), file.filename)
    if document is not None:
        yield from zip(lines, _list_of_cases(document, file.filename), strict=True)


def _start_of_list(text: str, filename: str) -> int:
    """Checks the syntax and the outer shape, without holding every case in memory."""
    try:
        outline = _KEYS_ONLY.decode(text)
    except (ValueError, RecursionError):
        outline = None
        _load_json(text, filename)
    if isinstance(outline, list):
        return text.index("[")
    lists, end = [], text.find("{") + 1
    for key in outline if isinstance(outline, tuple) else ():
        end = _KEYS_ONLY.raw_decode(text, text.index('"', end))[1]
        start = _VALUE_START.search(text, end).start()  # type: ignore[union-attr]
        value, end = _KEYS_ONLY.raw_decode(text, start)
        if isinstance(value, list) and (key == "cases" or any(type(v) is tuple for v in value)):
            lists.append((key, start))
    if len(lists) == 1:
        return lists[0][1]
    found = f" It has {', '.join(quote(key) for key, _ in lists[:5])}." if lists else ""
    raise refusal(filename, f"The file must hold one list of cases, alone or under a key.{found}")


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
            for line, item in _items(text, text.index("[")):
                try:
                    jsontext.loads(item)
                except jsontext.JsonError:
                    return line
    return None


def _items(text: str, opening: int) -> Iterator[tuple[int, str]]:
    """Yields the line and the text of each item of the list that begins at `opening`."""
    decoder = json.JSONDecoder()
    line, counted, end = 1, 0, opening + 1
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
