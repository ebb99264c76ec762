"""A suite file: one experiment with its cases."""

import os
import sys
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from evaluation.casefiles import (
    CaseEntry,
    CaseFileError,
    CaseList,
    Problem,
    cases_from_records,
    decode_text,
    load_document,
    matching_files,
    read_case_files,
)
from evaluation.cases.attached import GatheredFiles, repository_of
from evaluation.cases.case import Case, rubric_version
from evaluation.cases.references import absent_references, shared_check_faults
from evaluation.cases.tools import tools_in
from evaluation.checks.table import value_faults
from evaluation.common.errors import InvalidInput
from evaluation.common.specs import fields_of
from evaluation.common.text import clip
from evaluation.comparison.gate import Gate
from evaluation.comparison.results import PENDING, CaseResult, Results
from evaluation.comparison.sequential.course import max_calls_faults
from evaluation.engine.code import Code
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.prompt import Prompt, PromptMode, default_format, derived_version
from evaluation.experiments.settings import AUTO, AUTO_REPEATS, checks_under_models
from evaluation.experiments.spending import Billing
from evaluation.experiments.thresholds import unknown_names
from evaluation.scoring.score import RULESET_VERSION
from evaluation.suites.code import SuiteCode
from evaluation.suites.document import folder_of_cases, read_keys, recorded_overrides, suite_error
from evaluation.suites.keys import FILE_KEYS, SuiteKeys, column_mapping

_BLANK = "The prompt is blank. Write the instructions there."


@dataclass(frozen=True)
class Suite:
    path: Path
    files: list[Path]
    """The suite and the files that it names."""
    name: str
    workflow: str
    experiment: Experiment
    """Each of its keys is sound. `plan_suite` checks whether they go together."""
    gate: Gate
    alpha: float
    listed: CaseList
    """The cases as their file has them."""
    shared_checks: list[dict[str, Any]]
    code: SuiteCode | None = None
    in_table: bool = False
    """Whether the cases come from a table, where every cell is text."""
    auto: bool = False
    """Whether it has `repeats: auto`. `repeats` is then what a run with no baseline takes."""
    max_calls: int | None = None
    commit_tool_results: bool = False
    other_tools: tuple[str, ...] = ()
    partial_of: int | None = None
    """How many cases the whole suite has, when these are only some of them."""
    all_names: Sequence[str] = ()
    """The names of the whole suite's cases, when these are only some of them."""
    overrides: Sequence[str] = ()
    """The overrides that it was loaded with, as a report records them."""

    def entries(self) -> Iterator[CaseEntry]:
        """Every case, with the suite's own checks added."""
        return iter(self._held) if self.listed.is_small else self._entries()

    @cached_property
    def _held(self) -> list[CaseEntry]:
        """A run goes through its cases several times, and each prepares its checks only once."""
        return list(self._entries())

    def _entries(self) -> Iterator[CaseEntry]:
        for entry in self.listed:
            shared = self.shared_checks
            if entry.enabled is False:  # it may lack a reference that they need
                shared = [spec for spec in shared if not value_faults(spec, entry.case.as_fields())]
            if shared or (self.code and entry.case.needs_code):
                checks = [*(entry.case.custom_checks or ()), *shared]
                checks = list(map(self.code.with_digest, checks)) if self.code else checks
                entry = replace(entry, case=entry.case.replace(custom_checks=checks))
            yield entry

    def cases(self) -> Iterator[Case]:
        """The cases that run."""
        return (entry.case for entry in self.entries() if entry.enabled is not False)

    def giving_no_answers(self) -> "Suite":
        """Keeps only the code of its checks, for answers that are already there."""
        return replace(self, code=self.code and replace(self.code, function=None))

    @contextmanager
    def started(self, variables: Mapping[str, str]) -> Iterator[Code | None]:
        """Starts the suite's code, if any. Raises CaseFileError for a check that cannot load."""
        with ExitStack() as stack:
            try:
                code = stack.enter_context(self.code.started(variables)) if self.code else None
            except InvalidInput as error:
                [(key, [fault])] = error.fields.items()
                problem = Problem(None, key, *fault.split("\n", 1))
                raise CaseFileError(str(self.path), [problem], "line") from None
            yield code

    def only(self, names: Container[str]) -> "Suite":
        listed = CaseList(self.listed.files)
        for entry in self.listed:
            if entry.case.name in names:
                listed.append(entry)
        return replace(self, listed=listed, all_names=self.all_names or self.listed.names)

    @cached_property
    def pending(self) -> Results:
        """Its results before any case has run, which already have their versions."""
        judge, pairwise = self.experiment.judge_version, self.experiment.pairwise
        cases = []
        for case in self.cases():
            texts = (
                case.name,
                case.input_digest,
                checks_under_models(
                    case, judge, self.experiment.user_version, pairwise=bool(pairwise)
                ),
            )
            name, input_digest, checks_digest = map(sys.intern, texts)
            about: dict[str, Any] = {"judged": case.needs_judge, "groups": case.groups}
            cases.append(
                CaseResult(name, input_digest, checks_digest, PENDING, None, 0, 0, 0, 0, **about)
            )
        entries = ((case.name, case.input_digest, case.checks_digest) for case in cases)
        versions = rubric_version(entries), RULESET_VERSION
        repeats, limits = self.experiment.repeats, self.experiment.thresholds or ()
        return Results(
            *versions,
            "RUNNING",
            cases,
            repeats,
            thresholds=limits,
            partial_of=self.partial_of,
            billing=Billing.of(self.experiment),
            pairwise=pairwise,
        )

    @property
    def baseline_path(self) -> Path:
        return baseline_path(self.path.parent, self.name)


def baseline_path(folder: Path, name: str) -> Path:
    return folder / "baselines" / f"{name}.json"


def load_suite(
    path: Path, overrides: Mapping[str, Any] | None = None, *, needs_model: bool = True
) -> Suite:
    """Reads a suite with its prompt and cases, or raises CaseFileError.

    A suite that a test answers names no model. Pass `needs_model=False` to accept that.
    """
    given, files = read_keys(path, overrides or {}, needs_model=needs_model)
    try:
        suite = _suite(path, given, files, overrides or {})
        return _checked(replace(suite, overrides=recorded_overrides(overrides or {})))
    except InvalidInput as error:
        raise suite_error(path, error.fields) from None


def _suite(
    path: Path, given: dict[str, Any], files: list[Path], overrides: Mapping[str, Any]
) -> Suite:
    """Builds the suite, and adds each file of its prompt to `files`."""
    documents = list(files)
    attached = GatheredFiles(repository_of(path.parent) or path.parent, needs_bytes=True)
    keys, prompt = SuiteKeys.of(given), _prompt(path.parent, given, files)
    columns, sources = column_mapping(keys.columns), []
    if isinstance(keys.cases, list):
        listed = cases_from_records(
            keys.cases,
            source=str(path),
            columns=columns,
            may_name_code=True,
            files=attached,
            folder=folder_of_cases(documents, overrides),
        )
        own = [spec for entry in listed for spec in entry.case.custom_checks or ()]
    else:
        with _reading("cases", path.parent / keys.cases):
            sources, own = matching_files(path.parent, keys.cases), []
            listed = read_case_files(sources, columns=columns, sheet=keys.sheet, files=attached)
    code = SuiteCode.of(path.parent, given, [*own, *keys.checks])
    auto = keys.repeats == AUTO
    experiment = Experiment.of(given | prompt | {"repeats": AUTO_REPEATS if auto else keys.repeats})
    of_checks = dict.fromkeys(chain(*code.check_files.values()) if code else ())
    return Suite(
        path=path,
        files=[*files, *sources, *of_checks, *attached.paths],
        name=keys.name,
        workflow=keys.workflow or keys.name,
        experiment=experiment if given.get("concurrency") else experiment.paced_by_provider(),
        auto=auto,
        max_calls=keys.max_calls,
        commit_tool_results=keys.commit_tool_results,
        other_tools=tuple(keys.other_tools),
        gate=keys.gate or (Gate.SIGNIFICANT if auto else Gate.STRICT),
        alpha=keys.alpha,
        listed=listed,
        shared_checks=keys.checks,
        code=code,
        in_table=any({".csv", ".tsv", ".xlsx"} & {*map(str.lower, s.suffixes)} for s in sources),
    )


def _prompt(folder: Path, given: dict[str, Any], files: list[Path]) -> dict[str, Any]:
    def read(key: str) -> tuple[bytes, str]:
        files.append(file := folder / given[key])
        with _reading(key, file):
            return file.read_bytes(), str(file)

    _refuse_file_names(given, files)
    prompt = {key: given[key] for key in (*fields_of(Prompt), "version") if key in given}
    for key in ("tools", "outputSchema"):
        if isinstance(prompt.get(key), str):
            data, name = read(key)
            content = load_document(data, filename=name)
            prompt[key] = tools_in(content) if key == "tools" else content
            if not prompt[key]:
                raise InvalidInput({key: [f"{name} holds nothing."]})
    for text_key, file_key in FILE_KEYS.items():
        if file_key in given:
            data, name = read(file_key)
            prompt[text_key] = decode_text(data, filename=name)
            if not prompt[text_key].strip():
                raise InvalidInput({file_key: [_BLANK]})
    if "promptText" not in prompt:
        prompt |= {"promptText": "", "promptMode": PromptMode.NONE.value}
    elif not prompt["promptText"].strip():
        raise InvalidInput({"promptText": [_BLANK]})
    shape = {"tools": prompt.get("tools"), "schema": prompt.get("outputSchema")}
    prompt.setdefault("outputFormat", default_format(mode=prompt.get("promptMode"), **shape).value)
    # A default that is spelt out, or the order of keys, must not give the prompt a new version.
    defaults = {"promptMode": "CONTROLLED", "systemPrompt": "", "outputFormat": "JSON"}
    spelt = {key: value for key, value in prompt.items() if value != defaults.get(key)}
    return prompt | {"version": prompt.get("version", derived_version(spelt)).strip()}


def _refuse_file_names(given: dict[str, Any], documents: list[Path]) -> None:
    """Refuses a text that only names a file beside the suite, or beside one that it extends."""
    for text_key, file_key in FILE_KEYS.items():
        text = given.get(text_key, "").strip()
        name = text.removeprefix("@").removeprefix("file://")
        is_address = text.startswith("file://") and len(text.split()) == 1
        if is_address or any(os.path.isfile(each.parent / name) for each in documents):
            fault = (
                "This is the name of a file, and the model would be sent only that name. "
                f"Write `{file_key}: {clip(name, 300)}` in its place."
            )
            raise InvalidInput({text_key: [fault]})


@contextmanager
def _reading(key: str, file: Path) -> Iterator[None]:
    try:
        yield
    except CaseFileError:
        raise
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        fault = f"Cannot read {file}: {cause}. Paths are relative to the suite."
        raise InvalidInput({key: [fault]}) from None


def _checked(suite: Suite) -> Suite:
    """Refuses the faults that show only when cases, checks and thresholds are put together."""
    if not any(suite.cases()):
        raise InvalidInput({"cases": ["Every case is disabled. Enable at least one."]})
    if faults := shared_check_faults(suite.shared_checks, suite.cases()):
        raise InvalidInput({"checks": faults})
    if faults := max_calls_faults(suite.max_calls, len(suite.pending.cases)):
        raise InvalidInput({"maxCalls": faults})
    if any(case.groups.labels for case in suite.pending.cases) and (
        faults := absent_references(suite.cases())
    ):
        raise InvalidInput({"checks": faults})
    if faults := unknown_names(
        suite.experiment.thresholds, {case.groups for case in suite.pending.cases}
    ):
        raise InvalidInput({"thresholds": faults})
    return suite
