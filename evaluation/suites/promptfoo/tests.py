"""A configuration's tests, from wherever it keeps them, with `defaultTest` laid under each."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evaluation.casefiles import TextFile
from evaluation.casefiles.documents import jsonl_records
from evaluation.casefiles.problems import quote, refusal
from evaluation.cases.case import MAX_NAME_LENGTH, name_key
from evaluation.cases.groups import tag_faults
from evaluation.common.jsontext import dumps
from evaluation.common.text import clip
from evaluation.common.values import as_text
from evaluation.suites.promptfoo.assertions import TYPES
from evaluation.suites.promptfoo.grading import Grading
from evaluation.suites.promptfoo.losses import Losses, Unsupported, shaped
from evaluation.suites.promptfoo.nunjucks import (
    DOCUMENTS,
    Template,
    combinations,
    document_of,
    files_of,
    loaded,
    text_of,
)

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

_KEYS = ("description", "vars", "assert", "options", "threshold", "metadata")
_OPTIONS = ("prefix", "suffix", "provider", "disableVarExpansion", "disableDefaultAsserts")
# Without one of these, the test's checks would be applied to some other answer.
_VITAL_KEYS = ("provider", "providers", "prompts", "providerOutput", "path")
_VITAL_OPTIONS = ("transform", "postprocess", "transformVars", "storeOutputAs")


@dataclass(frozen=True)
class Test:
    place: str
    variables: dict[str, Any]
    affixes: dict[str, str]
    """Its `prefix` and `suffix`, where it has them."""
    default_checks: list[dict[str, Any]]
    fields: dict[str, Any]
    """The fields of its case, apart from the input."""


class Tests:
    def __init__(self, config: dict[str, Any], folder: Path, losses: Losses) -> None:
        self.graders: list[Any] = []
        self._config, self._folder, self._losses = config, folder, losses
        self._names: dict[str, int] = {}

    def read(self) -> list[Test]:
        """Raises Unsupported for a fault in `defaultTest`, which every test has."""
        default = loaded(self._config.get("defaultTest"), self._folder)
        default = self._checked(default, self._folder, "defaultTest")
        tests: list[Test] = []
        for position, given, folder in self._listed():
            description = given.get("description") if isinstance(given, dict) else None
            place = f"test {quote(as_text(description))}" if description else position
            with self._losses.leaving_out("The test", place):
                tests += list(self._expanded(self._checked(given, folder, place), default, place))
        return tests

    def _listed(self) -> Iterator[tuple[str, Any, Path]]:
        """Yields each test's position, the test, and the folder that its file of vars is in."""
        given = self._config.get("tests") or [{}]  # promptfoo then runs defaultTest alone
        for number, entry in enumerate(given if isinstance(given, list) else [given], 1):
            if not isinstance(entry, str):
                yield f"test {number}", entry, self._folder
                continue
            with self._losses.leaving_out("A file of tests", quote(entry)):
                for path in files_of(entry, self._folder, (*DOCUMENTS, ".jsonl", ".csv")):
                    for row, test in enumerate(self._in_file(path), 1):
                        yield f"test {row} of {path.name}", test, path.parent

    def _in_file(self, path: Path) -> list[Any]:
        tests: Any
        if path.suffix.lower() == ".csv":
            tests = _tests_in_table(path, self._losses)
        elif path.suffix.lower() == ".jsonl":
            tests = [test for _, test in jsonl_records(TextFile(path.read_bytes(), str(path)))]
        else:
            tests = document_of(path)
        if not tests:
            raise Unsupported(f"{quote(path.name)} holds no test.")
        return tests if isinstance(tests, list) else [tests]

    def _checked(self, given: Any, folder: Path, place: str) -> dict[str, Any]:
        test = dict(shaped(given, dict, "It"))
        if isinstance(name := test.get("vars"), str):
            documents = map(document_of, files_of(name, folder, DOCUMENTS))
            test["vars"] = {k: v for d in documents for k, v in shaped(d, dict, "vars").items()}
        for key, kind in {"vars": dict, "options": dict, "metadata": dict, "assert": list}.items():
            test[key] = shaped(test.get(key), kind, f"Its {key}")
        vital = [key for key in _VITAL_KEYS if test.get(key) is not None]
        if vital := vital + [f"options.{k}" for k in _VITAL_OPTIONS if test["options"].get(k)]:
            raise Unsupported(f"It has {vital[0]}, which has no equivalent.")
        self._losses.other_keys(test, _KEYS, place)
        self._losses.other_keys(test["options"], _OPTIONS, f"the options of {place}")
        if "assert" in test["vars"]:
            self._losses.left_out.add("The var 'assert': It belongs beside vars.", place)
        return test

    def _expanded(self, own: dict[str, Any], default: dict[str, Any], place: str) -> Iterator[Test]:
        options, given = default["options"] | own["options"], default["vars"] | own["vars"]
        inherited = [] if own["options"].get("disableDefaultAsserts") else default["assert"]
        expand = not options.get("disableVarExpansion")
        for label, variables in combinations(given, self._folder, expand=expand):
            grading = Grading(
                self._config, self._folder, self._losses, place, variables, options, self.graders
            )
            default_checks, checks = grading.checks(inherited), grading.checks(own["assert"])
            threshold = own.get("threshold", default.get("threshold"))
            grading.require_all([*inherited, *own["assert"]], threshold)
            if not default_checks and not checks:
                difference = "A case with no check fails, where promptfoo passes it. Give it one."
                self._losses.differences.add(difference, place)
            affixes = {
                key: Template(shaped(text, str, f"Its {key}")).fill(variables)
                for key in ("prefix", "suffix")
                if (text := options.get(key) or default["options"].get(key))
            }
            fields = {
                "name": self._name(own.get("description"), label),
                "checks": checks,
                "scoringRules": {"strictJson": True} if grading.strict_json else None,
                **_labels(default["metadata"] | own["metadata"]),
            }
            yield Test(place, variables, affixes, default_checks, fields)

    def _name(self, description: Any, label: str) -> str | None:
        """A case with no name is named after its input when it is read."""
        if description is None or not (text := " ".join(as_text(description).split())):
            return None
        name = stem = clip(f"{text} ({label})" if label else text, MAX_NAME_LENGTH - 10)
        while name_key(name) in self._names:
            self._names[name_key(stem)] += 1
            name = f"{stem} ({self._names[name_key(stem)]})"
        self._names[name_key(name)] = 1
        return name


def _labels(metadata: dict[str, Any]) -> dict[str, Any]:
    """Turns metadata into tags, and into notes where a tag cannot hold it."""
    tags, others = [], {}
    for key, value in metadata.items():
        named = [f"{key}={as_text(each)}" for each in (value if type(value) is list else [value])]
        if tag_faults(named):
            others[key] = value
        else:
            tags += named
    return {"tags": tags, "notes": dumps(others) if others else None}


def _tests_in_table(path: Path, losses: Losses) -> list[dict[str, Any]]:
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
