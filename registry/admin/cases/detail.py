"""A case's page, with its runs and its revisions."""

import json
from itertools import zip_longest
from typing import Any

from django.db.models import Prefetch

from registry.admin.shared.diffs import text_diff
from registry.admin.shared.pages import Page
from registry.admin.shared.plots import plot
from registry.models import CaseRevision, EvaluationCase, Result, RunStatus

CASES = EvaluationCase.objects.select_related("workflow", "revision")
RUNS_SHOWN = 30
REVISIONS_SHOWN = 10


class CasePage(Page):
    template = "registry/case/page.html"
    section = "evaluationcase"
    rows = CASES

    def context(self) -> dict[str, Any]:
        case = self.row
        results = Prefetch("result", Result.objects.select_related("author"))
        related = case.runs.prefetch_related("prompt_version", results, "revision")
        runs = list(related.order_by("-pk")[:RUNS_SHOWN])
        answered = [run for run in reversed(runs) if run.result and run.status != RunStatus.ERROR]
        revisions = list(case.revisions.order_by("-pk")[: REVISIONS_SHOWN + 1])
        return {
            "title": case.name,
            "workflow": case.workflow,
            "case": case,
            "runs": runs,
            "plot": plot((run, run.result.score) for run in answered),
            "revisions": [
                (revision, earlier and text_diff(_as_text(earlier), _as_text(revision)))
                for revision, earlier in zip_longest(revisions, revisions[1:])
            ][:REVISIONS_SHOWN],
        }


def _as_text(revision: CaseRevision) -> str:
    return json.dumps({"name": revision.name, **revision.content}, indent=2, ensure_ascii=False)
