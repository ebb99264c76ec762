"""Any number of batches side by side, with a grid of their cases."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

from django.http import Http404

from evaluation.common.errors import InvalidInput
from evaluation.common.phrases import money, percent
from evaluation.comparison.metrics import rates
from evaluation.comparison.ranking import rank
from evaluation.comparison.results import CaseResult, Results
from evaluation.comparison.spending import Change
from evaluation.experiments.thresholds import COST
from providers import Attachment
from registry.admin.shared.diffs import settings_of
from registry.admin.shared.pages import Page, get_row, row_from_query, url
from registry.admin.shared.pairs import BATCHES, recent_batches
from registry.models import EvaluationBatch, EvaluationRun, ResultSource, Workflow
from registry.queries.batch_results import latest_results
from registry.queries.costs import Costs, costs_of
from registry.queries.measures import RATES_SHOWN

Row = tuple[CaseResult, ...]
"""One case's result in each batch."""

CHECKS_ALONE = "This page ranks by the checks alone, and leaves out the pairwise verdict."


class Cost(NamedTuple):
    amount: str
    change: str
    """From the first batch's cost, if both are known."""


class Cell(NamedTuple):
    case: CaseResult
    reviewed: list[EvaluationRun]
    cost: Cost

    @property
    def is_only_answered(self) -> bool:
        """Whether it passed with no check to pass, and no reviewer has given it a result."""
        return self.case.is_unchecked and bool(self.case.passed) and not self.reviewed


class SideBySide(Page):
    template = "registry/side_by_side/page.html"
    title = "Side by side"
    section = "compare"

    def context(self) -> dict[str, Any]:
        ids = self.request.GET.getlist("batchId")
        batches = sorted({get_row(BATCHES, pk) for pk in set(ids)}, key=lambda batch: batch.pk)
        named = row_from_query(self.request, "workflowId", Workflow.objects.all())
        if len({batch.workflow_id for batch in batches}) > 1:
            raise Http404("These batches belong to different workflows, so they share no cases.")
        if not (workflow := batches[0].workflow if batches else named):
            raise Http404("Name a workflowId, or a batchId for each batch.")
        offered = sorted({*batches, *recent_batches(workflow)}, key=lambda batch: -batch.pk)
        return {
            "workflow": workflow,
            "batches": batches,
            "offered": _comparable(offered),
            **(self._compared(batches) if batches else {}),
        }

    def _compared(self, batches: list[EvaluationBatch]) -> dict[str, Any]:
        if len(alike := _comparable(batches)) > 1:
            groups = [(each, url("side_by_side", batchId=[b.pk for b in each])) for each in alike]
            refusal = "They ran different cases, or under other rules. These belong together:"
            return {"refusal": [refusal], "groups": groups}
        results = [latest_results(batch) for batch in batches]
        try:
            ranking = rank(results)
        except InvalidInput as error:
            return {"refusal": error.fields["variants"]}
        rows = _rows(results)
        differing = [row for row in rows if _differs(row)]
        everything = self.request.GET.get("cases") == "all" or not differing
        page = self.paged(sorted(rows if everything else differing, key=_widest_first))
        costs = costs_of(batches, results, {row[0].case_id for row in page})
        means = _spelt([each.mean for each in costs])
        # A mean over other cases than the first batch's says nothing about a change.
        whole = [each.passed_runs + each.failed_runs == each.total_runs for each in batches]
        return {
            "standings": list(zip(batches, ranking.standings, strict=True)),
            "notes": [*ranking.notes, *([CHECKS_ALONE] if batches[0].pairwise else ())],
            "pass_rates": [
                rate and [percent(share) for share in (rate.rate, *rate.interval)]
                for rate in (standing.pass_rate for standing in ranking.standings)
            ],
            "settings": _settings(batches),
            "figures": _figures(results, costs),
            "is_priced": any(c is not None for each in costs for c in each.by_case.values()),
            "means": [
                mean if whole[0] and is_whole else mean._replace(change="")
                for mean, is_whole in zip(means, whole, strict=True)
            ],
            "cost_notes": list(_cost_notes(batches, costs)),
            "cases": len(rows),
            "differing": len(differing),
            "everything": everything,
            "page": page,
            "grid": zip(_files(page, batches[0]), _cells(page, batches, costs), strict=True),
        }


def _comparable(batches: Sequence[EvaluationBatch]) -> list[list[EvaluationBatch]]:
    """Groups the batches that ran the same cases under the same rules."""
    versions = defaultdict(list)
    for batch in batches:
        versions[batch.rubric_version, batch.ruleset_version].append(batch)
    return list(versions.values())


def _settings(batches: Sequence[EvaluationBatch]) -> list[tuple[str, list[Any]]]:
    """The prompt, the model, and whatever else is not the same for all."""
    columns = [{"Prompt": batch.prompt_version.version, **settings_of(batch)} for batch in batches]
    return [
        (label, values)
        for label, values in _across(columns)
        if label in ("Prompt", "Model") or len(set(values)) > 1
    ]


def _figures(results: Sequence[Results], costs: Sequence[Costs]) -> list[tuple[str, list[Any]]]:
    """Metrics and tags, then latency, tokens and cost."""
    tags = {case.name: case.groups.tags for case in results[-1].cases if case.groups.tags}
    measured = [
        {f"{kind.capitalize()} {name}": str(rate) for (kind, name), rate in sorted(found.items())}
        for found in (rates(each.cases, tags) for each in results)
    ]
    usages = [
        each.usage if cost.total is None else replace(each.usage, cost=cost.total)
        for each, cost in zip(results, costs, strict=True)
    ]
    return [*_across(measured)[:RATES_SHOWN], *_across([usage.rows() for usage in usages])]


def _spelt(costs: Sequence[float | None]) -> list[Cost]:
    def spelt(place: int, cost: float | None) -> Cost:
        share = Change(COST, costs[0], cost).share if place else None
        change = "" if share is None else f"{share:+,.0%}" if round(share, 2) else "0%"
        amount = "unknown" if cost is None else money(cost)
        return Cost(amount, change.replace("-", "\N{MINUS SIGN}"))

    return [spelt(*each) for each in enumerate(costs)]


def _cost_notes(batches: Sequence[EvaluationBatch], costs: Sequence[Costs]) -> Iterator[str]:
    for batch, cost in zip(batches, costs, strict=True):
        if cost.why_unknown:
            yield f"The cost of batch {batch.pk} is unknown. {cost.why_unknown}"
    for one, other in combinations(batches, 2):
        if one.pricing and one.pricing == other.pricing and one.model_name != other.model_name:
            yield f"{other} has the prices of batch {one.pk}, which asked another model."


def _across(columns: Sequence[dict[str, Any]]) -> list[tuple[str, list[Any]]]:
    labels = dict.fromkeys(label for column in columns for label in column)
    return [(label, [column.get(label) for column in columns]) for label in labels]


def _rows(results: Sequence[Results]) -> list[Row]:
    by_name = [sorted(each.cases, key=lambda case: case.name) for each in results]
    return list(zip(*by_name, strict=True))


def _files(rows: Sequence[Row], batch: EvaluationBatch) -> list[Sequence[Attachment]]:
    """The attachments of each row's case, as the batches ran it."""
    listed = batch.cases.filter(revision__case__in=[row[0].case_id for row in rows])
    having = listed.exclude(revision__files=None).select_related("revision")
    files = {each.revision.case_id: each.revision.definition.attached for each in having}
    return [files.get(row[0].case_id or 0, ()) for row in rows]


def _cells(
    rows: Sequence[Row], batches: Sequence[EvaluationBatch], costs: Sequence[Costs]
) -> Iterator[list[Cell]]:
    runs = EvaluationRun.objects.filter(
        batch__in=batches,
        evaluation_case__in={case.case_id for row in rows for case in row},
        result__source=ResultSource.REVIEWER,
    )
    reviewed: dict[tuple[int | None, int | None], list[EvaluationRun]] = defaultdict(list)
    for run in runs.select_related("result__author").order_by("pk"):
        reviewed[run.batch_id, run.evaluation_case_id].append(run)
    for row in rows:
        case_id = row[0].case_id
        of_reviewers = (reviewed[batch.pk, case_id] for batch in batches)
        yield list(map(Cell, row, of_reviewers, _spelt([c.by_case.get(case_id) for c in costs])))


def _differs(row: Row) -> bool:
    """Whether the batches' answers differ. Errors and missing results are left out."""
    return len({(c.passes / c.answers, c.score) for c in row if c.answers}) > 1


def _widest_first(row: Row) -> tuple[float, float]:
    shares = [case.passes / case.answers for case in row if case.answers] or [0]
    return min(shares) - max(shares), sum(shares)
