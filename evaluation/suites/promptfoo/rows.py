"""Tests from a CSV file, where `__expected` columns hold the assertions."""

import csv
import io
import re
from pathlib import Path
from typing import Any

from evaluation.casefiles.problems import quote, refusal
from evaluation.suites.promptfoo.assertions import TYPES
from evaluation.suites.promptfoo.files import text_of
from evaluation.suites.promptfoo.losses import Losses

# A cell that starts with none of promptfoo's types is a text to equal, so these must be known too.
_OTHER_TYPES = (
    r"(?:agent|search)-rubric|(?:answer|conversation)-relevance|[bg]leu|classifier|cost|pi|ruby"
    r"|(?:contains|is)-(?:html|sql|xml)|context-(?:faithfulness|recall|relevance)|finish-reason"
    r"|g-eval|guardrails|is-refusal|is-valid-[a-z-]+-call|javascript"
    r"|latency|levenshtein|meteor|moderation|perplexity(?:-score)?|python|rouge-[lns]|similar"
    r"|skill-used|tool-call-f1|trace-[a-z-]+|trajectory:[a-z-]+|webhook"
)
_TYPED = re.compile(
    rf"((?:not-)?(?:{'|'.join(TYPES)}|{_OTHER_TYPES}))(?:\(([0-9]+(?:\.[0-9]+)?)\))?(?::(.*))?",
    re.S,
)
_SHORTHANDS = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}
_TEST_KEYS = {f"__{key}": key for key in ("description", "providerOutput", "threshold")}
_MISSPELT = re.compile(r"__|_(?:expected|description|metric|threshold|prefix|suffix)", re.I)


def tests_in_table(path: Path, losses: Losses) -> list[dict[str, Any]]:
    text = text_of(path)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True)
    try:
        rows = [(reader.line_num, row) for row in reader if any(cell.strip() for cell in row)]
    except csv.Error:
        fault = "A cell opens with a double quote but does not end with one."
        raise refusal(str(path), fault, reader.line_num) from None
    headers = [header.strip() for header in rows[0][1]] if rows else []
    if twice := [header for header in headers if header and headers.count(header) > 1]:
        raise refusal(str(path), f"Two columns are named {quote(twice[0])}.", rows[0][0])
    tests = []
    for line, row in rows[1:]:
        cells = list(zip(headers, row, strict=False))
        if len(row) != len(headers) or any(cell.strip() and not name for name, cell in cells):
            fault = "The cells do not line up with the headers, which must be the first line."
            raise refusal(str(path), fault, line)
        tests.append(_test({name: cell for name, cell in cells if name}, path.name, losses))
    return tests


def _test(row: dict[str, str], place: str, losses: Losses) -> dict[str, Any]:
    test: dict[str, Any] = {"vars": {}, "assert": [], "options": {}, "metadata": {}}
    metric = {"metric": row["__metric"]} if row.get("__metric") else {}
    for header, cell in row.items():
        if not _MISSPELT.match(header):
            test["vars"][header] = cell
        elif not cell.strip() or header == "__metric":
            continue
        elif header.startswith("__expected"):
            test["assert"].append(_assertion(cell.strip()) | metric)
        elif header in ("__prefix", "__suffix"):
            test["options"][header[2:]] = cell
        elif header in _TEST_KEYS:
            test[_TEST_KEYS[header]] = cell
        elif key := re.fullmatch(r"__metadata:(.+?)(\[\])?", header):
            test["metadata"][key[1]] = re.split(r" *(?<!\\), *", cell) if key[2] else cell
        else:
            losses.left_out.add(f"The column {quote(header)}: It has no equivalent.", place)
    if re.fullmatch(r"[0-9]*\.?[0-9]+", test.get("threshold", "").strip()):
        test["threshold"] = float(test["threshold"])
    return test


def _assertion(cell: str) -> dict[str, Any]:
    word, colon, rest = cell.partition(":")
    if colon and word in _SHORTHANDS:
        return {"type": _SHORTHANDS[word], "value": rest}
    if not (typed := _TYPED.fullmatch(cell)):
        return {"type": "equals", "value": cell}
    threshold = {"threshold": float(typed[2])} if typed[2] else {}
    return {"type": typed[1], "value": typed[3] and typed[3].strip(), **threshold}
