"""Several variants of one suite, as one table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from evaluation.common.phrases import counted, grades, percent
from evaluation.comparison.metrics import METRIC, metric_rows
from evaluation.comparison.pairwise import PairwiseFinding
from evaluation.comparison.ranking import Place, Ranking, Standing
from evaluation.comparison.results import totals_fields
from evaluation.rendering.wrapping import text_table, wrap
from evaluation.reports.report import Report

_PLACES = {
    Place.BEST: "best",
    Place.WITHIN_CHANCE: "within chance",
    Place.WORSE: "worse",
    Place.NOT_RANKED: "not ranked",
}


class Variant(NamedTuple):
    overrides: Mapping[str, Any]
    label: str
    report: Report
    path: Path
    kept: int
    """How many of its answers were there already."""
    pairwise: PairwiseFinding | None = None


@dataclass(frozen=True)
class Matrix:
    variants: Sequence[Variant]
    ranking: Ranking
    notes: Sequence[str] = ()

    @property
    def rows(self) -> list[tuple[Variant, Standing]]:
        return list(zip(self.variants, self.ranking.standings, strict=True))

    @property
    def is_complete(self) -> bool:
        return not any(standing.fault for standing in self.ranking.standings)


def render_matrix(matrix: Matrix) -> str:
    rows = [metric_rows(None, variant.report.results) for variant in matrix.variants]
    graded = {row.name for each in rows for row in each if row.grades}
    figures = [_figures(*row, graded) for row in matrix.rows]
    columns = list(dict.fromkeys(name for each in figures for name in each))
    body = ([str(n), *(each.get(c, "") for c in columns)] for n, each in enumerate(figures, 1))
    cases = counted(len(matrix.variants[0].report.results.cases), "case")
    blocks = [
        f"MATRIX: {counted(len(figures), 'variant')} on {cases}.",
        text_table([["#", *columns], *body]),
        "\n".join(wrap(note, "  ", "    ") for note in _notes(matrix)),
        "\n".join(f"{n}: {variant.path}" for n, variant in enumerate(matrix.variants, 1)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def matrix_fields(matrix: Matrix) -> dict[str, Any]:
    return {"variants": [_fields(*row) for row in matrix.rows], "notes": list(_notes(matrix))}


def _fields(variant: Variant, standing: Standing) -> dict[str, Any]:
    results = variant.report.results
    return {
        "set": variant.overrides,
        "report": str(variant.path),
        **standing.as_fields(),
        **totals_fields(results.totals),
        "metrics": [row.candidate_fields() for row in metric_rows(None, results)],
        "usage": results.usage.as_fields(),
        "keptAnswers": variant.kept,
        **({"pairwise": variant.pairwise.as_fields()} if variant.pairwise else {}),
    }


def _figures(variant: Variant, standing: Standing, graded: set[str]) -> dict[str, str]:
    results, rate = variant.report.results, standing.pass_rate
    usage = results.usage.rows()
    passes = {
        "passed": percent(rate.rate) if rate else "none",
        "95% interval": " to ".join(map(percent, rate.interval)) if rate else "",
    }
    record = variant.pairwise.record._asdict() if variant.pairwise else {}
    return {
        "variant": variant.label,
        **{name: str(count) for name, count in record.items()},
        **(passes if results.checked.cases else {}),
        "place": _PLACES[standing.place],
        **{f"{row.kind} {row.name}": str(row.candidate) for row in metric_rows(None, results)},
        **{
            f"grade {row.name}": grades(row.candidate.grade or 0)[0]
            for row in metric_rows(None, results)
            if row.kind == METRIC and row.name in graded
        },
        **{name.lower(): usage[name] for name in ("Latency p50", "Cost") if name in usage},
    }


def _notes(matrix: Matrix) -> Iterator[str]:
    for number, (variant, standing) in enumerate(matrix.rows, 1):
        if standing.fault:
            causes = variant.report.failure_reasons
            yield " ".join([f"Variant {number} {standing.fault}.", *causes])
        elif standing.place is Place.WORSE:
            graded = any(case.grades for v in matrix.variants for case in v.report.results.cases)
            how = "does worse" if variant.pairwise or graded else "passes less often"
            yield f"Variant {number} {how} than the best, beyond chance."
    yield from (*matrix.ranking.notes, *matrix.notes)
