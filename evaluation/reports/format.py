"""The report file's JSON, written and read."""

import hashlib
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from evaluation.casefiles import CaseFileError, decode_text
from evaluation.cases.groups import Groups
from evaluation.common import jsontext
from evaluation.common.values import canonical
from evaluation.comparison.checks import (
    ALL_HELD,
    CheckCounts,
    FailedCheck,
    Tally,
    Violation,
    merged,
    shared_counts,
)
from evaluation.comparison.grades import grade_fields, read_grades
from evaluation.comparison.metrics import label_figures, metric_rows
from evaluation.comparison.preferences import Paired
from evaluation.comparison.results import (
    CaseResult,
    Replayed,
    Results,
    RunScore,
    StoppingRule,
    as_number,
    shared_run,
    shared_score,
    totals_fields,
)
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.settings import AUTO
from evaluation.experiments.spending import Billing
from evaluation.experiments.usage import Usage
from evaluation.reports.report import NAME, Report, ReportError
from evaluation.reports.spent import add_spent, spent_fields
from providers import without_secrets

FORMAT_VERSION = 3
_TEXTS = ("promptText", "systemPrompt")
_LEFT_OUT_IF_EMPTY = {
    *("suite", "failureReasons", "partialOf", "modelVersions", "judgeVersions", "stoppingRule"),
    *("firstUsage", "metrics", "labels", "thresholds", "origin", "replyModels", "replayed"),
    "spent",
}


def dump_report(report: Report) -> str:
    return "".join(report_lines(report))


def report_lines(report: Report) -> Iterator[str]:
    """Each field, line of the prompt and case gets a line, so a diff shows only what changed."""
    header = header_fields(report)
    prompt = header["promptVersion"]
    prompt |= {key: _lines(prompt[key]) for key in _TEXTS if key in prompt}
    cases = sorted(report.results.cases, key=lambda case: case.name)
    header["checksum"] = _checksum(header, map(_case_line, cases))
    yield "{\n"
    for key, value in header.items():
        text = json.dumps(value, ensure_ascii=False, indent=2 if value is prompt else None)
        yield f'  "{key}": {text},'.replace("\n", "\n  ") + "\n"
    yield '  "cases": [\n' if cases else '  "cases": [\n\n'
    for number, case in enumerate(cases, 1):
        yield f"    {jsontext.dumps(_case_line(case))}{',' if number < len(cases) else ''}\n"
    yield "  ]\n}\n"


def load_report(path: str | os.PathLike[str]) -> Report:
    """Reads a report or a baseline, or raises ReportError if it is unreadable or was edited."""
    try:
        content = jsontext.loads(decode_text(Path(path).read_bytes(), filename=str(path)))
    except OSError as error:
        raise ReportError(f"Cannot read {path}: {error.strerror}.") from None
    except (CaseFileError, jsontext.JsonError) as error:
        raise ReportError(
            f"{path} is not a report: {error} If a merge left a conflict in a baseline, "
            "run `evalreg refresh SUITE`."
        ) from None
    version = content.get("formatVersion") if isinstance(content, dict) else None
    if not isinstance(version, int | float):
        raise ReportError(f"{path} is not a report: it has no formatVersion.")
    if version > FORMAT_VERSION:
        raise ReportError(f"{path} has format {version}, from a newer evalreg. Upgrade this one.")
    checksum, lines = content.pop("checksum", None), content.pop("cases", None)
    said = content.pop("verdict", None)
    if not isinstance(lines, list) or checksum != _checksum(content, lines):
        raise ReportError(
            f"{path} fails its checksum: it was edited after it was written. "
            "Restore it, or approve a new report."
        )
    try:
        return replace(
            _report(content, lines), path=Path(path), checksum=checksum, command_said=said
        )
    except (AttributeError, KeyError, TypeError, ValueError, ArithmeticError) as error:
        raise ReportError(f"{path} is not a report that evalreg wrote ({error!r}).") from None


def case_lines(report: Report) -> Iterator[dict[str, Any]]:
    return map(_case_line, report.results.cases)


def report_from_fields(header: dict[str, Any], lines: Iterable[dict[str, Any]]) -> Report:
    """Reads what `header_fields` and `case_lines` gave, holding one line at a time."""
    report = _report(header, [])
    add_spent(cases := [*map(_case_result, lines)], header.get("spent"))
    return replace(report, results=replace(report.results, cases=cases))


def header_fields(report: Report) -> dict[str, Any]:
    results, rule = report.results, report.results.stopping_rule
    header = {
        "formatVersion": FORMAT_VERSION,
        "toolVersion": report.tool_version,
        "name": report.name,
        "suite": report.suite_file,
        "status": results.status,
        "failureReasons": report.failure_reasons,
        "partialOf": results.partial_of,
        "rubricVersion": results.rubric_version,
        "rulesetVersion": results.ruleset_version,
        "promptVersion": report.experiment.prompt_fields(),
        "model": report.experiment.model_fields(),
        "modelVersions": list(results.model_versions),
        "judgeVersions": list(results.judge_versions),
        "replyModels": list(results.reply_models),
        "replayed": results.replayed and results.replayed.as_fields(),
        "repeats": AUTO if rule else results.repeats,
        "stoppingRule": rule and rule.as_fields(),
        "totals": totals_fields(results.totals),
        "usage": results.usage.as_fields(),
        "firstUsage": results.first_usage and results.first_usage.as_fields(),
        # The metrics and the labels are for readers. A comparison works them out from the cases.
        "metrics": [row.candidate_fields() for row in metric_rows(None, results)],
        "labels": [figures.as_fields() for figures in label_figures(results.cases)],
        "thresholds": [each.as_fields() for each in results.thresholds],
        "spent": spent_fields(results.cases),
        "answersDigest": report.answers_digest,
        "origin": report.origin,
    }
    return {key: value for key, value in header.items() if value or key not in _LEFT_OUT_IF_EMPTY}


def _report(content: dict[str, Any], lines: list[Any]) -> Report:
    # Taking each line off the list frees it before the next result is built.
    cases = [_case_result(lines.pop()) for _ in range(len(lines))][::-1]
    add_spent(cases, content.get("spent"))
    rule = StoppingRule.from_fields(content.get("stoppingRule"))
    if not NAME.fullmatch(content["name"]):
        raise ValueError("its name is not a file name")
    for key in ("rubricVersion", "rulesetVersion", "status"):
        if not isinstance(content[key], str):
            raise ValueError(f"its {key} is not text")
    prompt = content["promptVersion"]
    prompt = prompt | {key: "".join(prompt[key]) for key in _TEXTS if key in prompt}
    repeats = 1 if rule else int(content["repeats"])
    limits = {key: content.get(key) for key in ("thresholds", "stoppingRule")}
    model = without_secrets(content["model"])
    experiment = Experiment.of(prompt | model | limits | {"repeats": repeats})
    first_usage = Usage.from_fields(content["firstUsage"]) if "firstUsage" in content else None
    return Report(
        name=content["name"],
        tool_version=content["toolVersion"],
        experiment=experiment,
        results=Results(
            rubric_version=content["rubricVersion"],
            ruleset_version=content["rulesetVersion"],
            status=content["status"],
            cases=cases,
            repeats=repeats,
            stopping_rule=rule,
            partial_of=int(content.get("partialOf", 0)) or None,
            first_usage=first_usage,
            usage=Usage.from_fields(content.get("usage")),
            model_versions=[*map(str, content.get("modelVersions", ()))],
            judge_versions=[*map(str, content.get("judgeVersions", ()))],
            reply_models=[*map(str, content.get("replyModels", ()))],
            replayed=Replayed.from_fields(content.get("replayed")),
            thresholds=experiment.thresholds or (),
            billing=Billing.of(experiment),
            pairwise=experiment.pairwise,
        ),
        answers_digest=content["answersDigest"],
        failure_reasons=content.get("failureReasons", []),
        suite_file=content.get("suite"),
        origin=dict(content.get("origin", {})),
    )


def _case_line(case: CaseResult) -> dict[str, Any]:
    line: dict[str, Any] = {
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
    if case.judged:
        line["judged"] = True
    if case.reported_calls:
        line["reportedCalls"] = True
    if case.hid_calls:
        line["hidCalls"] = True
    line |= _check_fields(case)
    if any(case.groups):
        line |= case.groups.as_fields() | case.tally.as_fields()
    if case.later:
        line["laterRuns"] = [_run_fields(run) for run in case.later]
    if case.paired:
        line |= case.paired.as_fields()
    return line


def _case_result(line: dict[str, Any]) -> CaseResult:
    failed = line["passes"] + line["errors"] < line["runs"]
    checks, violations = _checks_and_violations(line)
    return CaseResult(
        name=sys.intern(line["name"]),
        input_digest=sys.intern(line["inputDigest"]),
        checks_digest=sys.intern(line["checksDigest"]),
        status=sys.intern(line["status"]),
        score=None if line["score"] is None else shared_score(line["score"]),
        runs=int(line["runs"]),
        passes=int(line["passes"]),
        errors=int(line["errors"]),
        critical_failures=int(line["criticalFailures"]),
        checks=checks or (None if failed else ALL_HELD),
        violations=violations,
        grades=read_grades(line),
        reported_calls=bool(line.get("reportedCalls")),
        hid_calls=bool(line.get("hidCalls")),
        judged=bool(line.get("judged")),
        groups=Groups.from_fields(line),
        tally=Tally.from_fields(line),
        later=tuple(map(_later_run, line.get("laterRuns", ()))),
        paired=Paired.from_fields(line),
    )


def _run_fields(run: RunScore) -> dict[str, Any]:
    critical = {"criticalFailure": True} if run.critical_failure else {}
    return {"status": run.status, "score": as_number(run.score), **critical, **_check_fields(run)}


def _later_run(fields: dict[str, Any]) -> RunScore:
    score = None if fields["score"] is None else shared_score(fields["score"])
    critical = bool(fields.get("criticalFailure"))
    checks, violations = _checks_and_violations(fields)
    found = checks, None, violations, None, read_grades(fields)
    return shared_run(fields["status"], score, critical, None, *found)


def _check_fields(result: CaseResult | RunScore) -> dict[str, Any]:
    """The violations are written only when they are not simply the failed critical checks."""
    fields: dict[str, Any] = {}
    if (checks := result.checks) and checks != ALL_HELD:
        fields = {"checks": checks.checks, "uncheckedRuns": checks.unchecked}
        fields["failedChecks"] = [check._asdict() for check in checks.failed]
    if result.violations != _failed_critical(checks):
        fields["violations"] = [each._asdict() for each in result.violations]
    return fields | grade_fields(result.grades)


def _checks_and_violations(
    line: dict[str, Any],
) -> tuple[CheckCounts | None, tuple[Violation, ...]]:
    checks = None
    if "failedChecks" in line:
        failed = tuple(
            FailedCheck(str(c["key"]), str(c["label"]), bool(c["critical"]), int(c["failures"]))
            for c in line["failedChecks"]
        )
        checks = shared_counts(failed, int(line["uncheckedRuns"]), int(line["checks"]))
    if "violations" not in line:
        return checks, _failed_critical(checks)
    return checks, merged(
        Violation(str(v["key"]), str(v["label"]), bool(v["elsewhere"])) for v in line["violations"]
    )


def _failed_critical(checks: CheckCounts | None) -> tuple[Violation, ...]:
    if not (checks and checks.failed):
        return ()
    return merged(Violation(check.key, check.label) for check in checks.failed if check.critical)


def _lines(text: str) -> str | list[str]:
    """Each line keeps its line feed, so joining either form gives the text back."""
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    return lines if len(lines) > 1 else text


def _checksum(header: dict[str, Any], cases: Iterable[Any]) -> str:
    """Computes `digest(canonical({**header, "cases": cases}))` one case at a time.

    It covers the parsed content, so line ends, indentation, key order and writing 100.0 for 100
    do not change it.
    """
    checksum = hashlib.sha256(b'"')
    for piece in _canonical_pieces(header, cases):
        checksum.update(json.dumps(piece)[1:-1].encode())
    checksum.update(b'"')
    return checksum.hexdigest()


def _canonical_pieces(header: dict[str, Any], cases: Iterable[Any]) -> Iterator[str]:
    opening = '"cases":['
    fields = sorted(f"{canonical(key)}:{canonical(value)}" for key, value in header.items())
    yield "{" + "".join(f"{field}," for field in fields if field < opening) + opening
    for number, case in enumerate(cases):
        yield f",{canonical(case)}" if number else canonical(case)
    yield "]" + "".join(f",{field}" for field in fields if field >= opening) + "}"
