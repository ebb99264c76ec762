"""The list of runs, and creating, executing and rescoring one."""

from dataclasses import replace
from functools import cached_property
from typing import Any

from django.contrib import admin, messages
from django.db.models import Prefetch
from django.http import Http404
from django.template.loader import render_to_string

from evaluation.planner import RESCORE
from registry.admin.review import RunPage, latest_run
from registry.admin.shared.experiment_forms import ExperimentForm, last_settings
from registry.admin.shared.lists import ReadOnlyList, link
from registry.admin.shared.pages import ActionPage, FormPage, page_of, row_from_query
from registry.admin.shared.pairs import Pair
from registry.models import MANUAL, EvaluationBatch, EvaluationCase, EvaluationRun, Result
from registry.queries.batch_figures import cases_changed
from registry.services import runs
from registry.services.reruns import rerun, rerun_all, rescore_run
from registry.services.shared_reviews import same_case


class RunCase(FormPage):
    template = "registry/batch/form.html"
    section = "evaluationrun"
    form_class = ExperimentForm
    button = "Run"

    @cached_property
    def case(self) -> EvaluationCase:
        cases = EvaluationCase.objects.select_related("workflow")
        if (case := row_from_query(self.request, "caseId", cases)) is None:
            raise Http404("Open a case, and choose Run this case.")
        return case

    def context(self) -> dict[str, Any]:
        return {"title": f"Run {self.case}", "workflow": self.case.workflow, "case": self.case}

    def form_options(self) -> dict[str, Any]:
        return {"workflow": self.case.workflow, "initial": last_settings(self.case.workflow)}

    def save(self, form: ExperimentForm) -> str:
        case = self.case
        run = runs.create_run(workflow=case.workflow, evaluation_case=case, **form.cleaned_data)
        if run.provider != MANUAL:
            runs.execute_run(run=run)
        return page_of(run)


class Execute(ActionPage):
    rows = EvaluationRun.objects.all()

    def act(self) -> str:
        runs.execute_run(run=self.row)
        return self.origin()


class RescoreRun(ActionPage):
    """Rescores a single run, or the batch of any other, and returns to the same answer."""

    rows = EvaluationRun.objects.all()

    def origin(self) -> str:
        return self._page(self.row)

    def act(self) -> str:
        run, pair = latest_run(self.row), self._pair()
        today = run.evaluation_case.current
        if run != self.row and same_case(run.revision, today) and not pair:
            return self._page(run)  # someone got there first
        if run.batch is None:
            rescore_run(run=run)
            messages.success(self.request, "Rescored. The history has the old result too.")
            return self.origin()
        if today.needs_judge and not run.batch.judge:
            messages.warning(self.request, "The case now needs a judge. Name one to rescore.")
            return page_of(run.batch, "rescore")
        if pair:
            pair = self._rescored(pair)
            batch = pair.candidate
        else:
            batch = rerun(RESCORE, run.batch)
            self._tell({run.batch: batch})
        same = batch.runs.filter(revision=run.evaluation_case.revision_id, repeat=run.repeat)
        if found := same.first():
            return self._page(found, pair)
        return pair.url if pair else page_of(batch)

    def _pair(self) -> Pair | None:
        in_queue = self.request.GET.get("queue") == "regressions"
        return Pair.from_request(self.request) if in_queue else None

    def _rescored(self, pair: Pair) -> Pair:
        """Rescores both sides, since one alone could no longer be compared with the other."""
        old = pair.candidate
        sides = [side for side in pair.sides if side == old or cases_changed(side)]
        judge = latest_run(self.row).judge or pair.judge
        new = rerun_all(RESCORE, sides, judge=judge, pairwise=old.pairwise)
        self._tell(new)
        if pair.snapshot:
            return replace(pair, candidate=new[old])
        return pair.with_sides(new.get(pair.baseline) or pair.approval or pair.baseline, new[old])

    def _tell(self, rescored: dict[EvaluationBatch, EvaluationBatch]) -> None:
        for old, new in rescored.items():
            tense = "is being" if new.is_open else "was"
            messages.success(self.request, f"{old} {tense} rescored as batch {new.pk}.")

    def _page(self, run: EvaluationRun, pair: Pair | None = None) -> str:
        """The run's page. A queue goes on in the batches that take the old ones' places."""
        if pair:
            return page_of(run, queue="regressions", **pair.parameters)
        query = self.request.GET.copy()
        query.pop("saved", None)
        if "batchId" in query and run != self.row:
            query["batchId"] = str(run.batch_id)
        return f"{page_of(run)}?{query.urlencode()}" if query else page_of(run)


class RunAdmin(ReadOnlyList):
    list_display = (
        *("__str__", "case", "in_batch", "prompt_version", "model_name"),
        *("state", "score", "review", "created"),
    )
    list_filter = ("workflow", "status", "provider")
    search_fields = ("evaluation_case__name", "model_name")
    sortable_by = ("created",)
    prefetch: tuple[Any, ...] = (
        *("evaluation_case", "batch", "prompt_version"),
        Prefetch("result", Result.objects.select_related("author")),
    )
    pages = {
        "change": ("<id:pk>/change/", RunPage),
        "start": ("start/", RunCase),
        "execute": ("<id:pk>/execute/", Execute),
        "rescore": ("<id:pk>/rescore/", RescoreRun),
    }

    def case(self, run: EvaluationRun) -> str:
        return link(run.evaluation_case)

    @admin.display(description="batch")
    def in_batch(self, run: EvaluationRun) -> str:
        return link(run.batch)

    def score(self, run: EvaluationRun) -> Any:
        return run.result and run.result.score

    def review(self, run: EvaluationRun) -> str:
        return render_to_string("registry/parts/review.html", {"run": run})
