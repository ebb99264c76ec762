"""Any number of batches side by side, with a grid of their cases."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from django.http import Http404

from evaluation.common.errors import InvalidInput
from evaluation.common.phrases import percent
from evaluation.comparison.metrics import rates
from evaluation.comparison.ranking import rank
from evaluation.comparison.results import CaseResult, Results
from providers import Attachment
from registry.admin.shared.diffs import settings_of
from registry.admin.shared.figures import RATES_SHOWN
from registry.admin.shared.pages import Page, get_row, row_from_query, url
from registry.admin.shared.pairs import BATCHES, recent_batches
from registry.models import EvaluationBatch, EvaluationRun, ResultSource, Workflow
from registry.queries.batch_results import latest_results

Row = tuple[CaseResult, ...]
"""One case's result in each batch."""

CHECKS_ALONE = "This page ranks by the checks alone, and leaves out the pairwise verdict."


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
        offered = {*batches, *recent_batches(workflow)}
        return {
            "workflow": workflow,
            "batches": batches,
            "offered": sorted(offered, key=lambda batch: -batch.pk),
            **(self._compared(batches) if batches else {}),
        }

    def _compared(self, batches: list[EvaluationBatch]) -> dict[str, Any]:
        versions = defaultdict(list)
        for batch in batches:
            versions[batch.rubric_version, batch.ruleset_version].append(batch)
        if len(versions) > 1:
            groups = [
                (*key, alike, url("side_by_side", batchId=[batch.pk for batch in alike]))
                for key, alike in versions.items()
            ]
            refusal = "They ran different cases, or under other rules."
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
        return {
            "standings": list(zip(batches, ranking.standings, strict=True)),
            "notes": [*ranking.notes, *([CHECKS_ALONE] if batches[0].pairwise else ())],
            "pass_rates": [
                rate and [percent(share) for share in (rate.rate, *rate.interval)]
                for rate in (standing.pass_rate for standing in ranking.standings)
            ],
            "settings": _settings(batches),
            "figures": _figures(results),
            "cases": len(rows),
            "differing": len(differing),
            "everything": everything,
            "page": page,
            "grid": zip(_files(page, batches[0]), _with_reviews(page, batches), strict=True),
        }


def _settings(batches: Sequence[EvaluationBatch]) -> list[tuple[str, list[Any]]]:
    """The prompt, the model, and whatever else is not the same for all."""
    columns = [{"Prompt": batch.prompt_version.version, **settings_of(batch)} for batch in batches]
    return [
        (label, values)
        for label, values in _across(columns)
        if label in ("Prompt", "Model") or len(set(values)) > 1
    ]


def _figures(results: Sequence[Results]) -> list[tuple[str, list[Any]]]:
    """Metrics and tags, then latency, tokens and cost."""
    tags = {case.name: case.groups.tags for case in results[-1].cases if case.groups.tags}
    measured = [
        {f"{kind.capitalize()} {name}": str(rate) for (kind, name), rate in sorted(found.items())}
        for found in (rates(each.cases, tags) for each in results)
    ]
    return [*_across(measured)[:RATES_SHOWN], *_across([each.usage.rows() for each in results])]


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


def _with_reviews(
    rows: Sequence[Row], batches: Sequence[EvaluationBatch]
) -> list[list[tuple[CaseResult, list[EvaluationRun]]]]:
    """Pairs each cell with those of its runs that a reviewer decided."""
    runs = EvaluationRun.objects.filter(
        batch__in=batches,
        evaluation_case__in={case.case_id for row in rows for case in row},
        result__source=ResultSource.REVIEWER,
    )
    reviewed: dict[tuple[int | None, int | None], list[EvaluationRun]] = defaultdict(list)
    for run in runs.select_related("result__author").order_by("pk"):
        reviewed[run.batch_id, run.evaluation_case_id].append(run)
    return [
        [(case, reviewed[batch.pk, case.case_id]) for batch, case in zip(batches, row, strict=True)]
        for row in rows
    ]


def _differs(row: Row) -> bool:
    """Whether the batches' answers differ. Errors and missing results are left out."""
    return len({(c.passes / c.answers, c.score) for c in row if c.answers}) > 1


def _widest_first(row: Row) -> tuple[float, float]:
    shares = [case.passes / case.answers for case in row if case.answers] or [0]
    return min(shares) - max(shares), sum(shares)
