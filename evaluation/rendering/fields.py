"""Comparisons as JSON, the same from the API and from `--json`."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from evaluation.common.sequences import chunks
from evaluation.comparison.cases import CaseComparison
from evaluation.comparison.compare import Comparison
from evaluation.comparison.metrics import HeldThreshold, label_figures, metric_rows
from evaluation.comparison.results import Results, as_number, totals_fields
from evaluation.comparison.sequential.course import spending_fields
from evaluation.rendering.findings import Findings


def comparison_fields(comparison: Comparison) -> dict[str, Any]:
    cases = [case_fields(case) for case in comparison.cases]
    return summary_fields(comparison) | {"caseComparisons": cases}


def summary_fields(comparison: Comparison) -> dict[str, Any]:
    """Every field but the list of cases."""
    return {
        "verdict": comparison.verdict.value,
        "verdictReasons": comparison.verdict_reasons,
        "gate": comparison.gate.value,
        "outcome": comparison.outcome.value,
        "comparisonReasons": comparison.reasons,
        "scoreDelta": as_number(comparison.score_delta),
        **_side_fields("baseline", comparison.baseline),
        **_side_fields("candidate", comparison.candidate),
        "addedCases": comparison.added,
        "removedCases": comparison.removed,
        "changedCases": comparison.changed,
        "statistics": comparison.statistics.as_fields(),
        **({"askedAgain": spending_fields(comparison.course)} if comparison.course else {}),
        **_replay_fields(comparison.candidate),
        **({"pairwise": comparison.pairwise.as_fields()} if comparison.pairwise else {}),
        "spending": [change.as_fields() for change in comparison.spending.changes],
        **_metric_fields(comparison.baseline, comparison.candidate, comparison.thresholds),
    }


def case_fields(case: CaseComparison) -> dict[str, Any]:
    fields: dict[str, Any] = {"evaluationCaseId": case.case_id, "caseName": case.name}
    for side, result in (("baseline", case.baseline), ("candidate", case.candidate)):
        fields[f"{side}RunId"] = result and result.run_id
        fields[f"{side}Status"] = result and result.status
        fields[f"{side}Passed"] = result and result.passed
        fields[f"{side}Score"] = result and as_number(result.score)
        fields[f"{side}Runs"] = result and result.runs
        fields[f"{side}Passes"] = result and result.passes
    if case.pairwise:
        fields["pairwise"] = case.pairwise.outcome.value
    return fields | {
        "scoreDelta": as_number(case.score_delta),
        "outcome": case.outcome.value,
        "regressionReasons": case.reasons,
        "newCriticalFailure": case.new_critical_failure,
        "worseChecks": [
            {
                "label": check.label,
                "critical": check.critical,
                "baselineHolds": check.baseline_holds,
                "candidateHolds": check.candidate_holds,
            }
            for check in case.worse_checks
        ],
        **({"grades": [each.as_fields() for each in moved]} if (moved := case.grades) else {}),
    }


def findings_json(findings: Findings) -> Iterator[str]:
    """Gives the JSON in pieces. Each case's fields are built only as they are written."""
    encoder = json.JSONEncoder(indent=2, default=case_fields)
    yield from map("".join, chunks(encoder.iterencode(_findings_fields(findings)), 10_000))
    yield "\n"


def _findings_fields(findings: Findings) -> dict[str, Any]:
    if findings.ruling.comparison:
        fields = summary_fields(findings.ruling.comparison)
    else:
        fields = _side_fields("candidate", findings.candidate.results)
        fields |= _replay_fields(findings.candidate.results)
        fields |= _metric_fields(None, findings.candidate.results, findings.thresholds)
    fields["caseComparisons"] = findings.cases
    return {
        "name": findings.candidate.name,
        "exitCode": findings.ruling.exit_code,
        "summary": findings.ruling.headline,
        **{kind: str(findings.paths.get(kind, "")) or None for kind in ("report", "baseline")},
        **fields,
        "verdict": findings.ruling.verdict and findings.ruling.verdict.value,
        "verdictReasons": list(findings.ruling.reasons),
        "warnings": list(findings.warnings),
        **({"applicationChanges": found} if (found := findings.application_changes) else {}),
        **({"link": findings.link} if findings.link else {}),
        **({"blame": findings.blame.fields} if findings.blame else {}),
    }


def _side_fields(side: str, results: Results) -> dict[str, Any]:
    fields = {"status": results.status, **totals_fields(results.totals)}
    fields["usage"] = results.usage.as_fields()
    return {f"{side}{key[0].upper()}{key[1:]}": value for key, value in fields.items()}


def _replay_fields(results: Results) -> dict[str, Any]:
    return {"replayed": results.replayed.as_fields()} if results.replayed else {}


def _metric_fields(
    baseline: Results | None, candidate: Results, thresholds: Sequence[HeldThreshold]
) -> dict[str, Any]:
    return {
        "metrics": [
            {
                "kind": row.kind,
                "name": row.name,
                "baseline": row.baseline and row.baseline.as_fields(),
                "candidate": row.candidate.as_fields(),
            }
            for row in metric_rows(baseline, candidate)
        ],
        "baselineLabels": _label_fields(baseline),
        "candidateLabels": _label_fields(candidate),
        "thresholds": [threshold.as_fields() for threshold in thresholds],
    }


def _label_fields(results: Results | None) -> list[dict[str, Any]]:
    return [figures.as_fields() for figures in label_figures(results.cases if results else ())]
