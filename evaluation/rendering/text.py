"""Plain text for 80 columns. The Markdown and JUnit renderers quote these pieces."""

from collections.abc import Iterator, Sequence

from evaluation.common.phrases import counted, listing
from evaluation.comparison.cases import CaseComparison, Outcome
from evaluation.comparison.compare import Comparison
from evaluation.comparison.gate import Gate
from evaluation.comparison.metrics import (
    LabelFigures,
    Row,
    label_figures,
    metric_rows,
)
from evaluation.comparison.results import Results, Totals
from evaluation.comparison.sequential.course import spending_summary
from evaluation.rendering.evidence import CHECKS_IN_FULL, broken_checks, evidence_rows
from evaluation.rendering.findings import Findings, Step, changes, standing
from evaluation.rendering.pairwise import loss_rows, pairwise_rows
from evaluation.rendering.wrapping import labelled, wrap

CASES_IN_FULL = 20
CHANGES_SHOWN = 10
ERRORS_IN_FULL = 5
RATES_SHOWN = 15
LABELS_SHOWN = 5


def warning(message: str) -> str:
    return wrap(f"Warning: {message}") + "\n"


def render_text(findings: Findings) -> str:
    places = {**findings.paths, "link": findings.link}
    blocks = [
        wrap(findings.ruling.headline),
        "\n".join(wrap(reason, "  ", "    ") for reason in findings.ruling.reasons),
        "\n".join(labelled(label, value) for label, value in summary(findings)),
        *case_blocks(findings, findings.shown[:CASES_IN_FULL]),
        _remaining(findings),
        *error_blocks(findings),
        findings.blame.text if findings.blame else "",
        # Paths and commands are never wrapped, so that they can be copied.
        "\n".join(f"{kind.capitalize() + ':':10}{path}" for kind, path in places.items() if path),
        steps_text(findings.steps),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def steps_text(steps: Sequence[Step]) -> str:
    return "\n".join(map(str, steps))


def summary(findings: Findings) -> list[tuple[str, str]]:
    if not findings.ruling.ran:
        return []
    comparison, candidate = findings.ruling.comparison, findings.candidate.results
    baseline = findings.baseline.results if findings.baseline else None
    if baseline and comparison:
        baseline, candidate = comparison.priced
    rows = [*pairwise_rows(findings), *totals_rows(baseline, candidate)]
    if findings.baseline:
        rows += [("changed", change) for change in changes(findings.baseline, findings.candidate)]
    rows += change_rows(findings.application_changes)
    rows += _metric_lines(baseline, candidate)
    for each in findings.thresholds:
        missed = ", MISSED" if each.met is False else ""
        rows.append(("threshold", f"{each.demand}: {each.value_text}{missed}"))
    if comparison and _chance_matters(comparison):
        rows += _under("noise", comparison.statistics.summary(first_runs=bool(comparison.course)))
    if comparison and comparison.course:
        rows += _under("asked", spending_summary(comparison.course))
    return rows


def change_rows(found: Sequence[str]) -> list[tuple[str, str]]:
    rows = [("changed", change) for change in found[:CHANGES_SHOWN]]
    if rest := found[CHANGES_SHOWN:]:
        rows.append(("", f"... and {counted(len(rest), 'more change')}."))
    return rows


def _under(label: str, lines: Sequence[str]) -> list[tuple[str, str]]:
    return [("" if number else label, line) for number, line in enumerate(lines)]


def totals_rows(baseline: Results | None, candidate: Results) -> list[tuple[str, str]]:
    both = [results for results in (baseline, candidate) if results]
    usages = [each.usage.rows() for each in both]

    def figure(label: str) -> str:
        if label not in usages[0]:  # The baseline has no such figure to compare with.
            return usages[-1].get(label, "unknown")
        return " -> ".join(usage.get(label, "unknown") for usage in usages)

    spending = {
        "Latency p50": ("latency", f"p50 {figure('Latency p50')}, p95 {figure('Latency p95')}"),
        "Input tokens": ("tokens", f"in {figure('Input tokens')}, out {figure('Output tokens')}"),
        "Cost": ("cost", figure("Cost")),
    }
    if any(map(_calls_vary, both)):
        spending["Model calls"] = "calls", figure("Model calls")
    for who in ("Judge", "User"):
        own = [figure(f"{who}'s {kind}") for kind in ("input tokens", "output tokens", "cost")]
        cost = f", cost {own[2]}" if f"{who}'s cost" in usages[-1] else ""
        spending[f"{who}'s input tokens"] = who.lower(), f"tokens in {own[0]}, out {own[1]}{cost}"
    return [
        *_passes(both),
        *(row for label, row in spending.items() if label in usages[-1]),
    ]


def _calls_vary(results: Results) -> bool:
    """Whether the count of calls says more than the count of answers does."""
    answers = results.totals.completed_runs - results.totals.errored_runs
    return ((results.first_usage or results.usage).model_calls or 0) > answers


def _passes(sides: Sequence[Results]) -> list[tuple[str, str]]:
    """A case that only a pairwise verdict gates has passed nothing, so it is counted apart."""

    def passes(totals: Sequence[Totals]) -> str:
        return " -> ".join(f"{each.passed_runs:,} of {each.total_runs:,}" for each in totals)

    rows, checked = [], [side.checked.totals for side in sides]
    if checked[-1].total_runs:
        rows += [("passed", passes(checked)), ("score", " -> ".join(map(_average, checked)))]
    if checked[-1] != sides[-1].totals:
        rest = [Totals.of([c for c in s.cases if c.is_unchecked], s.repeats) for s in sides]
        rows.append(("answered", f"{passes([t for t in rest if t.total_runs])}, with no check"))
    return rows


def case_blocks(findings: Findings, cases: Sequence[CaseComparison]) -> list[str]:
    return [case_block(findings, case) for case in cases]


def _case_title(case: CaseComparison) -> str:
    if case.pairwise and (
        case.lost or (case.candidate and case.candidate.passed and case.candidate.is_unchecked)
    ):
        return wrap(f"{case.name}: {case.pairwise.outcome}", "* ", "    ")
    sides = [standing(side) for side in (case.baseline, case.candidate) if side]
    return wrap(f"{case.name}: {' -> '.join(sides)}", "* ", "    ")


def case_block(findings: Findings, case: CaseComparison) -> str:
    run = findings.evidence(case)
    lower = case.lower_grades[:CHECKS_IN_FULL]
    labels = {change.after.label for change in lower}
    rows = list(evidence_rows(run, labels)) if run else [("reason", text) for text in case.reasons]
    rows[:0] = [("grade", str(change)) for change in lower if run]
    # When the baseline passed, the evidence names nothing but what broke.
    if not run or (case.baseline and not case.baseline.passed):
        rows[:0] = [("broke", text) for text in broken_checks(case)[:CHECKS_IN_FULL]]
    if case.lost:  # The checks have something to add only if they failed.
        rows = [
            *loss_rows(findings, case),
            *(() if case.candidate and case.candidate.passed else rows),
        ]
    return "\n".join([_case_title(case), *(labelled(label, value) for label, value in rows)])


def error_blocks(findings: Findings) -> list[str]:
    commonest = sorted(findings.errors.items(), key=lambda item: -len(item[1]))
    blocks = [
        f"{wrap(listing('errored', names)[0], '* ', '    ')}\n{_lines('reason', error)}"
        for error, names in commonest[:ERRORS_IN_FULL]
    ]
    if rest := commonest[ERRORS_IN_FULL:]:
        blocks.append(f"... and {counted(len(rest), 'other error')}, in the report's answers.")
    return blocks


def _lines(label: str, text: str) -> str:
    """A traceback keeps its lines."""
    first, *rest = text.split("\n")
    return "\n".join(
        [labelled(label, first), *(labelled("", line) for line in rest if line.strip())]
    )


def _remaining(findings: Findings) -> str:
    """Every regression is named. Mere failures would only push the verdict off the screen."""
    rest = findings.shown[CASES_IN_FULL:]
    if rest and (not findings.ruling.comparison or findings.ruling.only_missed):
        return f"... and {counted(len(rest), 'more failed case')}, in the report."
    if not findings.ruling.regressed and any(case.lost for case in rest):
        return f"... and {counted(len(rest), 'more worse case')}, in the report."
    return "\n".join(map(_case_title, rest))


def _chance_matters(comparison: Comparison) -> bool:
    if not comparison.candidate.checked.cases:
        return False
    repeated = max(comparison.baseline.repeats, comparison.candidate.repeats) > 1
    moved = any(c.outcome in (Outcome.REGRESSED, Outcome.IMPROVED) for c in comparison.cases)
    measurable = moved and comparison.statistics.interval is not None
    return repeated or measurable or comparison.gate is Gate.SIGNIFICANT


def _average(totals: Totals) -> str:
    return "none" if totals.average_score is None else str(totals.average_score)


def _metric_lines(baseline: Results | None, candidate: Results) -> Iterator[tuple[str, str]]:
    rows = metric_rows(baseline, candidate)
    shown = sorted(rows, key=lambda row: (row.change, row.candidate.share or 0))[:RATES_SHOWN]
    yield from ((row.kind, _rate(row)) for row in rows if row in shown)
    if len(rows) > RATES_SHOWN:
        yield "", f"... and {len(rows) - RATES_SHOWN} more that did better, in the report."
    before = {each.group: each for each in label_figures(baseline.cases if baseline else ())}
    for figures in label_figures(candidate.cases):
        yield from _label_lines(before.get(figures.group), figures)


def _rate(row: Row) -> str:
    sides = " -> ".join(str(rate) for rate in (row.baseline, row.candidate) if rate)
    grade = f", mean grade {' -> '.join(row.grades)}" if row.grades else ""
    return f"{row.name}: {sides} ({row.candidate.passes:,} of {row.candidate.answers:,}){grade}"


def _label_lines(old: LabelFigures | None, new: LabelFigures) -> Iterator[tuple[str, str]]:
    sides = [figures for figures in (old, new) if figures]
    overall = ", ".join(
        f"{name} {_shares([getattr(each.overall, name.lower()) for each in sides])}"
        for name in ("precision", "recall", "F1")
    )
    if new.overall.expected or new.overall.given:
        yield new.kind, f"{new.group}: {overall}, macro F1 {_shares([s.macro_f1 for s in sides])}"
    if weakest := [f"{row.label} {row.f1:.2f}" for row in new.worst[:LABELS_SHOWN] if row.f1 < 1]:
        yield "lowest F1", ", ".join(weakest)
    confused = [
        f"{c.expected or '(none)'} as {c.given or '(none)'}: {c.runs}" for c in new.confusions
    ]
    yield from _under("confused", confused[:LABELS_SHOWN])


def _shares(values: Sequence[float]) -> str:
    return " -> ".join(f"{value:.3f}" for value in values)
