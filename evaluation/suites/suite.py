"""A suite file: one experiment with its cases."""

from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from evaluation.casefiles import (
    CaseEntry,
    CaseFileError,
    CaseList,
    Problem,
    cases_from_records,
    decode_text,
    load_document,
    read_cases,
)
from evaluation.cases.case import Case, rubric_version
from evaluation.checks import check_list_faults
from evaluation.common.errors import suggest
from evaluation.common.text import clip
from evaluation.comparison.gate import DEFAULT_ALPHA, Gate, gate_faults
from evaluation.comparison.results import PENDING, CaseResult, Results
from evaluation.experiments.judge_settings import checks_under_judge, judge_version
from evaluation.experiments.prompt import derived_version
from evaluation.reports.report import NAME, NAME_RULE
from evaluation.scoring.score import RULESET_VERSION

TEXT = (str,), "text; put it in quotes"
INTEGER = (int,), "a whole number"
NUMBER = (int, float), "a number"
MAPPING = (dict,), "a mapping of keys to values"

MODEL_KEYS = {
    "provider": TEXT,
    "modelName": TEXT,
    "modelVersion": TEXT,
    "endpoint": TEXT,
    "temperature": NUMBER,
    "runConfig": MAPPING,
    "judge": MAPPING,
    "pricing": MAPPING,
}
PROMPT_KEYS = dict.fromkeys(
    ("version", "promptText", "promptMode", "systemPrompt", "outputFormat"), TEXT
)
PROMPT_DEFAULTS = {"promptMode": "CONTROLLED", "systemPrompt": "", "outputFormat": "JSON"}
KEYS: dict[str, tuple[tuple[type, ...], str]] = {
    "name": TEXT,
    "workflow": TEXT,
    "promptFile": TEXT,
    **PROMPT_KEYS,
    **MODEL_KEYS,
    "concurrency": INTEGER,
    "repeats": INTEGER,
    "gate": TEXT,
    "alpha": NUMBER,
    "cases": ((str, list), "a file's path or a list of cases"),
    "checks": ((list,), "a list of checks"),
    "columns": MAPPING,
    "sheet": TEXT,
}
REQUIRED = {"name": "refund-policy", "modelName": "qwen3:4b", "cases": "cases.csv"}


@dataclass(frozen=True)
class Suite:
    path: Path
    files: list[Path]
    """The suite and the files that it names."""
    name: str
    workflow: str
    prompt_version: dict[str, Any]
    model: dict[str, Any]
    """This and `prompt_version` are under the API's field names. `plan_suite` checks them."""
    concurrency: int
    repeats: int
    gate: Gate
    alpha: float
    listed: CaseList
    """The cases as their file has them."""
    shared_checks: list[dict[str, Any]]

    def entries(self) -> Iterator[CaseEntry]:
        """Every case, with the suite's own checks added."""
        for entry in self.listed:
            if self.shared_checks:
                checks = [*(entry.case.custom_checks or ()), *self.shared_checks]
                entry = replace(entry, case=replace(entry.case, custom_checks=checks))
            yield entry

    def cases(self) -> Iterator[Case]:
        """The cases that run."""
        return (entry.case for entry in self.entries() if entry.enabled is not False)

    def only(self, names: Container[str]) -> "Suite":
        listed = CaseList()
        for entry in self.listed:
            if entry.case.name in names:
                listed.append(entry)
        return replace(self, listed=listed)

    @cached_property
    def pending(self) -> Results:
        """Its results before any case has run, which already have their versions."""
        judge = judge_version(self.model.get("judge"))
        cases = []
        for case in self.cases():
            entry = case.name, case.input_digest, checks_under_judge(case, judge)
            cases.append(CaseResult(*entry, PENDING, None, 0, 0, 0, 0, judged=case.needs_judge))
        entries = ((case.name, case.input_digest, case.checks_digest) for case in cases)
        return Results(rubric_version(entries), RULESET_VERSION, "RUNNING", cases, self.repeats)

    @property
    def baseline_path(self) -> Path:
        return baseline_path(self.path.parent, self.name)


def baseline_path(folder: Path, name: str) -> Path:
    return folder / "baselines" / f"{name}.json"


def suite_error(path: Path, faults: Mapping[str, list[str]]) -> CaseFileError:
    problems = [Problem(None, key, fault) for key in faults for fault in faults[key]]
    return CaseFileError(str(path), problems, "line")


def load_suite(path: Path) -> Suite:
    """Reads a suite with its prompt and cases, or raises CaseFileError."""
    document = load_document(path.read_bytes(), filename=str(path))
    if not isinstance(document, dict):
        problem = Problem(None, None, "A suite is a mapping of keys. `evalreg init` writes one.")
        raise CaseFileError(str(path), [problem])
    given: dict[str, Any] = {
        # `version: 2` is plainly a label. `1.10` is not accepted, since it has lost a digit.
        key: str(value) if type(value) is int and KEYS.get(key) is TEXT else value
        for key, value in document.items()
        if value is not None or key not in KEYS
    }
    if problems := [Problem(None, key, fault) for key, fault in _faults(given)]:
        raise CaseFileError(str(path), problems, "line")

    files = [path]

    @contextmanager
    def opened(key: str) -> Iterator[BinaryIO]:
        files.append(file := path.parent / given[key])
        try:
            stream = file.open("rb")
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            fault = f"Cannot read {file}: {cause}. Paths are relative to the suite."
            raise suite_error(path, {key: [fault]}) from None
        with stream:
            yield stream

    # A default that is spelt out, or the order of keys, must not give the prompt a new version.
    prompt = {k: given[k] for k in PROMPT_KEYS if k in given and given[k] != PROMPT_DEFAULTS.get(k)}
    if "promptFile" in given:
        with opened("promptFile") as stream:
            prompt["promptText"] = decode_text(stream.read(), filename=stream.name)
    if not prompt["promptText"].strip():
        key = "promptFile" if "promptFile" in given else "promptText"
        raise suite_error(path, {key: ["The prompt is blank. Write the instructions there."]})
    prompt["version"] = prompt.get("version", derived_version(prompt)).strip()

    columns, sheet = given.get("columns"), given.get("sheet")
    if isinstance(given["cases"], list):
        listed = cases_from_records(given["cases"], source=str(path), columns=columns)
    else:
        with opened("cases") as stream:
            listed = read_cases(stream, filename=stream.name, columns=columns, sheet=sheet)
    suite = Suite(
        path=path,
        files=files,
        name=given["name"],
        workflow=given.get("workflow", given["name"]),
        prompt_version=prompt,
        model={key: given[key] for key in MODEL_KEYS if key in given},
        concurrency=given.get("concurrency", 1),
        repeats=given.get("repeats", 1),
        gate=Gate(given.get("gate", Gate.STRICT)),
        alpha=given.get("alpha", DEFAULT_ALPHA),
        listed=listed,
        shared_checks=given.get("checks", []),
    )
    if not any(suite.cases()):
        raise suite_error(path, {"cases": ["Every case is disabled. Enable at least one."]})
    return suite


def _faults(given: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in given.items():
        if key not in KEYS:
            advice = suggest(key, KEYS) or f" A suite has: {', '.join(KEYS)}."
            yield clip(key), f"Unknown key.{advice}"
        elif type(value) not in KEYS[key][0]:
            yield key, f"Must be {KEYS[key][1]}."
        elif key == "name" and not NAME.fullmatch(value):
            yield key, NAME_RULE
        elif key in ("gate", "alpha"):
            yield from ((key, fault) for fault in gate_faults(**{key: value}).get(key, ()))
        elif key == "checks":
            yield from ((key, fault) for fault in check_list_faults(value))
        elif key == "columns" and not all(isinstance(to, str) for to in value.values()):
            yield key, "Map each column to a name such as input.message, or to ignore."
    for key, example in REQUIRED.items():
        if key not in given:
            yield key, f"Is missing. Add a line such as `{key}: {example}`."
    if ("promptFile" in given) == ("promptText" in given):
        yield "promptFile", "Give either promptFile or promptText, and not both."
