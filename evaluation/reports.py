"""The report file. A baseline is an approved report, in the same format."""

import os
import re
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

from evaluation import jsontext
from evaluation.casefiles import CaseFileError, decode_text
from evaluation.comparison import Comparison, compare_results
from evaluation.gate import DEFAULT_ALPHA, Gate
from evaluation.phrases import counted
from evaluation.results import CaseResult, Results, Totals
from evaluation.scoring import round_score
from evaluation.usage import Usage
from evaluation.values import canonical

FORMAT_VERSION = 1
NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._-]{0,99}")
NAME_RULE = "Use 1 to 100 letters, digits, '.', '_' and '-', not starting with '.' or '-'."


class ReportError(ValueError):
    """A report that cannot be read or trusted. The message names the file and the fix."""


@dataclass(frozen=True)
class Report:
    name: str
    tool_version: str
    prompt_version: dict[str, Any]
    """`version` and `promptText`, so that the answers can be rescored after the prompt moved on."""
    model: dict[str, Any]
    """The settings that were given, under the API's field names."""
    results: Results
    answers_digest: str | None = None
    """Ties the answers file to this report. None while the run is still appending to it."""
    failure_reasons: list[str] = field(default_factory=list)
    """Why an unfinished run stopped."""
    suite_file: str | None = None
    """The file name of the suite that was run, if one was."""


def baseline_fault(results: Results) -> str | None:
    """Why these results cannot state known-good behaviour, if they cannot."""
    totals = results.totals
    if not results.finished or totals.completed_runs < totals.total_runs:
        return f"is unfinished ({totals.completed_runs} of {totals.total_runs} runs)"
    if totals.errored_runs:
        return f"holds {counted(totals.errored_runs, 'errored run')}"
    return None


def dump_report(report: Report) -> str:
    """One line for each header field and each case, so that a diff shows only what changed."""
    results = report.results
    header: dict[str, Any] = {
        "formatVersion": FORMAT_VERSION,
        "toolVersion": report.tool_version,
        "name": report.name,
        **({"suite": report.suite_file} if report.suite_file else {}),
        "status": results.status,
        **({"failureReasons": report.failure_reasons} if report.failure_reasons else {}),
        "rubricVersion": results.rubric_version,
        "rulesetVersion": results.ruleset_version,
        "promptVersion": report.prompt_version,
        "model": report.model,
        "repeats": results.repeats,
        "totals": totals_fields(results.totals),
        "usage": results.usage.as_fields(),
        "answersDigest": report.answers_digest,
    }
    cases = [_case_line(case) for case in sorted(results.cases, key=lambda case: case.name)]
    header["checksum"] = _checksum({**header, "cases": cases})
    head = "".join(f'  "{key}": {jsontext.dumps(value)},\n' for key, value in header.items())
    body = ",\n".join(f"    {jsontext.dumps(case)}" for case in cases)
    return f'{{\n{head}  "cases": [\n{body}\n  ]\n}}\n'


def load_report(path: str | os.PathLike[str]) -> Report:
    """Reads a report or a baseline, or raises ReportError if it is unreadable or was edited."""
    try:
        content = jsontext.loads(decode_text(Path(path).read_bytes(), filename=str(path)))
    except OSError as error:
        raise ReportError(f"Cannot read {path}: {error.strerror}.") from None
    except (CaseFileError, jsontext.JsonError) as error:
        raise ReportError(
            f"{path} is not a report: {error} If a merge changed it, restore one side whole."
        ) from None
    version = content.get("formatVersion") if isinstance(content, dict) else None
    if not isinstance(version, int | float):
        raise ReportError(f"{path} is not a report: it has no formatVersion.")
    if version > FORMAT_VERSION:
        raise ReportError(f"{path} has format {version}, from a newer evalreg. Upgrade this one.")
    if content.pop("checksum", None) != _checksum(content):
        raise ReportError(
            f"{path} fails its checksum: it was edited after it was written. "
            "Restore it, or approve a new report."
        )
    try:
        return _report(content)
    except (KeyError, TypeError, ValueError, ArithmeticError) as error:
        raise ReportError(f"{path} is not a report that evalreg wrote ({error!r}).") from None


def load_baseline(path: str | os.PathLike[str]) -> Report:
    return _fit_to_gate(load_report(path), f"The baseline {path}")


def compare(
    baseline: Report | str | os.PathLike[str],
    candidate: Report | str | os.PathLike[str],
    *,
    allow_new_cases: bool = False,
    gate: Gate | str = Gate.STRICT,
    alpha: float = DEFAULT_ALPHA,
) -> Comparison:
    """Compares two reports, or the files that hold them, as `evalreg compare` does.

    Raises ReportError for a file that cannot be trusted, and for a baseline that is unfinished
    or holds errored runs.
    """
    if isinstance(baseline, Report):
        baseline = _fit_to_gate(baseline, "The baseline")
    else:
        baseline = load_baseline(baseline)
    if not isinstance(candidate, Report):
        candidate = load_report(candidate)
    return compare_results(
        baseline.results,
        candidate.results,
        allow_new_cases=allow_new_cases,
        gate=Gate(gate),
        alpha=alpha,
    )


def _fit_to_gate(report: Report, label: str) -> Report:
    if fault := baseline_fault(report.results):
        raise ReportError(f"{label} {fault}. Approve a report in which every run has an answer.")
    return report


def totals_fields(totals: Totals) -> dict[str, Any]:
    return {
        "totalRuns": totals.total_runs,
        "completedRuns": totals.completed_runs,
        "passedRuns": totals.passed_runs,
        "failedRuns": totals.failed_runs,
        "erroredRuns": totals.errored_runs,
        "averageScore": as_number(totals.average_score),
    }


def as_number(score: Decimal | None) -> float | None:
    return None if score is None else float(score)


def _checksum(content: dict[str, Any]) -> str:
    # Over the parsed content, so line ends, indentation, key order and 100.0 for 100 are free.
    return jsontext.digest(canonical(content))


def _case_line(case: CaseResult) -> dict[str, Any]:
    return {
        "name": case.name,
        "status": case.status,
        "score": as_number(case.score),
        "runs": case.runs,
        "passes": case.passes,
        "errors": case.errors,
        "criticalFailures": case.critical_failures,
        "inputDigest": case.input_digest,
        "checksDigest": case.checks_digest,
    }


def _report(content: dict[str, Any]) -> Report:
    cases = [
        CaseResult(
            name=line["name"],
            input_digest=line["inputDigest"],
            checks_digest=line["checksDigest"],
            status=line["status"],
            score=None if line["score"] is None else round_score(line["score"]),
            runs=int(line["runs"]),
            passes=int(line["passes"]),
            errors=int(line["errors"]),
            critical_failures=int(line["criticalFailures"]),
        )
        for line in content["cases"]
    ]
    if not NAME.fullmatch(content["name"]):
        raise ValueError("its name is not a file name")
    return Report(
        name=content["name"],
        tool_version=content["toolVersion"],
        prompt_version=content["promptVersion"],
        model=content["model"],
        results=Results(
            rubric_version=content["rubricVersion"],
            ruleset_version=content["rulesetVersion"],
            status=content["status"],
            cases=cases,
            repeats=int(content["repeats"]),
            usage=Usage.from_fields(content.get("usage")),
        ),
        answers_digest=content["answersDigest"],
        failure_reasons=content.get("failureReasons", []),
        suite_file=content.get("suite"),
    )
