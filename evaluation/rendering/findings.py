"""Everything that the renderers show, gathered once."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from evaluation.common.values import as_text
from evaluation.comparison.cases import CaseComparison, compare_case
from evaluation.comparison.checks import label_of, violations_in
from evaluation.comparison.gate import Verdict
from evaluation.comparison.grades import grade_of
from evaluation.comparison.metrics import HeldThreshold, held_to_thresholds
from evaluation.comparison.results import ERROR, FAILED, PASSED, CaseResult, RunScore
from evaluation.comparison.ruling import Action, Ruling
from evaluation.comparison.sequential.decision import every_run
from evaluation.experiments.prompt import Prompt
from evaluation.rendering.application import change_lines
from evaluation.rendering.wrapping import wrap
from evaluation.reports.recorded import RecordedRun, RecordedRuns
from evaluation.reports.report import Report
from evaluation.scoring.result import PENDING, Result


class Step(NamedTuple):
    """A next step as it is printed."""

    purpose: str
    command: str
    action: Action | None = None
    """The step of the ruling that it spells, if any."""

    def __str__(self) -> str:
        return f"{wrap(self.purpose)}\n  {self.command}"


class RenderedBlame(NamedTuple):
    """What blame found. It comes rendered, so that a run without blame need not import it."""

    text: str
    fields: dict[str, Any]
    links: Sequence[str] = ()
    """The lines at fault, in Markdown."""
    annotations: Sequence[str] = ()
    """The commands that mark those lines in GitHub Actions. Elsewhere there are none."""


@dataclass(frozen=True)
class Findings:
    candidate: Report
    ruling: Ruling
    baseline: Report | None = None
    runs: RecordedRuns = field(default_factory=RecordedRuns)
    paths: Mapping[str, Path] = field(default_factory=dict)
    """The paths of the `report` and the `baseline`, where they exist."""
    steps: Sequence[Step] = ()
    warnings: Sequence[str] = ()
    """The warnings that were printed before the run."""
    link: str | None = None
    """The address of the run in the registry that it was pushed to."""
    blame: RenderedBlame | None = None
    baseline_runs: RecordedRuns = field(default_factory=RecordedRuns)
    """The baseline's answers, under a pairwise verdict."""

    @cached_property
    def cases(self) -> Sequence[CaseComparison]:
        if self.ruling.comparison:
            return self.ruling.comparison.cases
        cases = sorted(self.candidate.results.cases, key=lambda case: case.name)
        return [compare_case(None, case) for case in cases]

    @property
    def thresholds(self) -> Sequence[HeldThreshold]:
        comparison = self.ruling.comparison
        return comparison.thresholds if comparison else held_to_thresholds(self.candidate.results)

    @cached_property
    def application_changes(self) -> list[str]:
        return change_lines(self.baseline, self.runs) if self.baseline else []

    @property
    def shown(self) -> Sequence[CaseComparison]:
        """The cases worth a close look. Those that lost to the baseline's answer come first."""
        compared = self.ruling.comparison
        if not (compared and compared.pairwise):
            return self._worse
        lost = [case for case in self.cases if case.lost]
        return [*lost, *(case for case in self._worse if not case.lost)]

    @property
    def _worse(self) -> Sequence[CaseComparison]:
        """The cases that did worse, or with no baseline, the failures."""
        if self.ruling.comparison and self.ruling.verdict is Verdict.NO_VERDICT:
            return [case for case in self.cases if case.answered_worse]
        if self.ruling.comparison and not self.ruling.only_missed:
            return self.ruling.regressed
        return [case for case in self.cases if case.candidate and case.candidate.status == FAILED]

    def evidence(self, case: CaseComparison) -> RecordedRun | None:
        """The worst answer that shows what broke, or the case's error when none failed."""
        broken = {check.label for check in case.worse_checks}
        runs = reversed(self.runs.of_case(case.name))
        return min(runs, key=lambda run: _rank(run, broken, case), default=None)

    @cached_property
    def errors(self) -> dict[str, list[str]]:
        """Names of cases by the error that they met."""
        names: dict[str, set[str]] = defaultdict(set)
        for case in self.candidate.results.cases:
            for run in self.runs.of_case(case.name) if case.all_errors else ():
                if run.result and run.result.status == ERROR:
                    names[" ".join(run.result.failure_reasons)].add(case.name)
        return {error: sorted(cases) for error, cases in names.items()}


def _rank(
    run: RecordedRun, broken: set[str], case: CaseComparison
) -> tuple[bool, int, bool, float, Decimal]:
    result = run.result or Result(PENDING)
    shows = any(not check.passed and label_of(check) in broken for check in result.check_results)
    status = {FAILED: 0, ERROR: 1, PASSED: 2}.get(result.status, 3)
    harmless = set(case.violations).isdisjoint(violations_in(result.check_results))
    answer = RunScore.of(result).graded
    found = (grade_of(answer, change.after) for change in case.lower_grades)
    return harmless, status, not shows, sum(each.mean for each in found if each), result.score


def changes(old: Report, new: Report) -> list[str]:
    """What differs between two reports' prompts and settings."""
    found, before, after = [], old.experiment, new.experiment
    if before.version != after.version:
        found.append(f"prompt {before.version} -> {after.version}")
    elif before.prompt != after.prompt:
        found.append(f"text of {after.version}")
    found += _tool_changes(before.prompt, after.prompt)
    was, now = (
        r.experiment.model_fields()
        | {"repeats": r.results.repeats, "thresholds": r.experiment.as_fields().get("thresholds")}
        for r in (old, new)
    )
    if new.results.stopping_rule:
        now["repeats"] = was["repeats"]
    if new.results.partial_of:  # A filter drops the thresholds, which is no edit of the suite.
        now["thresholds"] = was["thresholds"]
    for key in was | now:
        if key == "detectedModelVersion" and not (was.get(key) and now.get(key)):
            continue  # an unknown version is not a changed one
        if was.get(key) != now.get(key):
            found.append(f"{key} {_spelt(was.get(key))} -> {_spelt(now.get(key))}")
    return found


def _tool_changes(old: Prompt, new: Prompt) -> Iterator[str]:
    was, now = ({t["name"]: t for t in each.plain_tools} for each in (old, new))
    for name in was | now:
        if was.get(name) != now.get(name):
            how = "added" if name not in was else "edited" if name in now else "removed"
            yield f"tool {name} {how}"
    if old.output_schema != new.output_schema:
        yield "outputSchema"
    if old.max_steps != new.max_steps:
        yield "maxSteps"
    if old.system_from != new.system_from:
        yield f"systemFrom {old.system_from or 'unset'} -> {new.system_from or 'unset'}"


def standing(case: CaseResult | None) -> str:
    if case is None:
        return "absent"
    case = every_run(case)
    if case.score is None:
        return "no answer"
    if case.runs > 1:
        return f"{case.passes} of {case.runs} passed, {case.score}"
    return case.status if case.status == ERROR else f"{case.status} {case.score}"


def _spelt(value: object) -> str:
    return "unset" if value is None else as_text(value)
