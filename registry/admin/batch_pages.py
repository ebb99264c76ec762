"""A batch's page, its list, and starting, cancelling and rerunning one."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from django.contrib import admin
from django.core.cache import cache
from django.db.models import Q
from django.template.loader import render_to_string
from django.utils.html import format_html

from evaluation.common.digests import digest
from evaluation.common.text import clip
from evaluation.comparison.gate import Verdict
from evaluation.comparison.metrics import held_to_thresholds
from evaluation.experiments.settings import AUTO_REPEATS
from evaluation.planner import RESCORE, RETRY, TOP_UP
from registry.admin.approvals import Approve
from registry.admin.batch_filters import BranchFilter, CommitFilter, VerdictFilter
from registry.admin.shared.diffs import settings_of
from registry.admin.shared.experiment_forms import (
    RescoreForm,
)
from registry.admin.shared.figures import pace
from registry.admin.shared.lists import ReadOnlyList
from registry.admin.shared.pages import (
    ActionPage,
    FormPage,
    Fragment,
    Page,
    page_of,
)
from registry.admin.shared.pairs import BATCHES
from registry.admin.start_page import StartBatch
from registry.models import MANUAL, EvaluationBatch, RunStatus
from registry.queries import review_queues
from registry.queries.batch_figures import checks_errored, measure_usage
from registry.queries.batch_results import latest_results
from registry.queries.lineage import existing_retry
from registry.queries.measures import measures
from registry.queries.pairwise import size_warnings
from registry.queries.workers import count_workers
from registry.services.batch_status import cancel_batch
from registry.services.reruns import rerun
from registry.templatetags.workspace import words

GROUPS_SHOWN = 12
FAILED_BY_REVIEWERS, ASKED_AGAIN = "FAILED_BY_REVIEWERS", "ASKED_AGAIN"
# An open batch's page is fetched again every few seconds, so it reads no more runs than this.
MOST_RUNS_READ = 5000


@dataclass
class FailureGroup:
    kind: str
    target: str
    critical: bool = False
    run_ids: list[int] = field(default_factory=list)

    @property
    def key(self) -> str:
        return digest([self.kind, self.target])[:12]


class BatchPage(Page):
    template = "registry/batch/page.html"
    section = "evaluationbatch"
    rows = BATCHES

    def context(self) -> dict[str, Any]:
        batch = self.row
        groups = _failure_groups(batch)
        chosen = next((each for each in groups if each.key == self.request.GET.get("check")), None)
        status = self.request.GET.get("status", "")
        runs = batch.runs.select_related("revision", "result__author", "answer").order_by("pk")
        overruled = review_queues.failed_by_reviewers([batch.pk])
        if chosen:
            runs = runs.filter(pk__in=chosen.run_ids)
        elif status == FAILED_BY_REVIEWERS:
            runs = runs.filter(pk__in=overruled)
        elif status == ASKED_AGAIN:
            runs = runs.filter(repeat__gt=0)
        elif status in RunStatus.values:
            runs = runs.filter(_counted(batch), status=status)
        tabs = {
            RunStatus.FAILED: batch.failed_runs,
            FAILED_BY_REVIEWERS: overruled.count(),
            RunStatus.ERROR: batch.errored_runs,
            RunStatus.PASSED: batch.passed_runs,
            RunStatus.PENDING: batch.runs.filter(status=RunStatus.PENDING).count(),
        }
        if batch.stopping_rule:
            tabs[RunStatus.ERROR] = batch.runs.filter(status=RunStatus.ERROR).count()
            tabs[ASKED_AGAIN] = batch.runs.filter(repeat__gt=0).count()
        unsuccessful = batch.failed_runs + batch.errored_runs
        measurable = batch.is_open and batch.completed_runs <= MOST_RUNS_READ
        errored = batch.is_complete and checks_errored(batch)
        has_gaps = errored or not (batch.is_open or batch.is_complete)
        return {
            "batch": batch,
            "passed_by_reviewers": batch.verdict == Verdict.REGRESSED
            and review_queues.passed_by_reviewers(batch).count(),
            "pace": pace(batch),
            "size_warnings": size_warnings(batch),
            "title": str(batch),
            "workflow": batch.workflow,
            "settings": settings_of(batch),
            "usage": measure_usage(batch) if measurable else batch.known_usage,
            "measures": _shown_measures(batch),
            "errored": errored,
            "has_gaps": has_gaps,
            "may_rescore": batch.is_complete and not batch.stopping_rule,
            "may_top_up": batch.is_complete and _is_short_of_runs(batch),
            "retry": has_gaps and existing_retry(batch),
            "groups": groups[:GROUPS_SHOWN],
            "more_groups": groups[GROUPS_SHOWN:200],
            "grouped": min(unsuccessful, MOST_RUNS_READ),
            "unsuccessful": unsuccessful,
            "chosen": chosen,
            "status": status,
            "tabs": tabs,
            "page": self.paged(runs.defer("answer__raw_output", "answer__rendered_prompt")),
            "to_review": review_queues.of_batch(batch, "failures").count(),
            "to_record": review_queues.of_batch(batch, "pending").count(),
            "approvals": batch.baselines.order_by("-pk")[:5],
            "children": batch.children.order_by("-pk")[:5],
        }


def _counted(batch: EvaluationBatch) -> Q:
    """Only doubtful cases are asked again, so their later answers would skew every count."""
    return Q(repeat=0) | Q(status=RunStatus.ERROR) if batch.stopping_rule else Q()


def _is_short_of_runs(batch: EvaluationBatch) -> bool:
    """Whether it needs more runs to be approved, or to be a baseline for `repeats: auto`."""
    short = batch.repeats < AUTO_REPEATS and batch.provider != MANUAL
    return short and bool(batch.stopping_rule or batch.baselines.exists())


def _shown_measures(batch: EvaluationBatch) -> dict[str, Any]:
    """Measuring reads every result, so a large batch's page fetches them afterwards."""
    is_large = batch.completed_runs > MOST_RUNS_READ
    groups = batch.cases.filter(revision__groups__isnull=False)
    if (is_large and batch.is_open) or not (batch.thresholds or groups.exists()):
        return {}
    return {"address": page_of(batch, "measures")} if is_large else _measures(batch)


def _measures(batch: EvaluationBatch) -> dict[str, Any]:
    results = latest_results(batch)
    return measures(None, results, held_to_thresholds(results))


def _failure_groups(batch: EvaluationBatch) -> list[FailureGroup]:
    """Groups the runs by the checks that they failed, with the largest group first."""
    runs = batch.runs.filter(_counted(batch), status__in=(RunStatus.FAILED, RunStatus.ERROR))
    own = (f"checks_result__{name}" for name in ("status", "failure_reasons", "check_results"))
    rows = runs.order_by("pk").values_list("pk", "status", *own)[:MOST_RUNS_READ]
    groups: dict[tuple[str, str], FailureGroup] = {}
    for pk, *result in rows:
        for kind, target, critical in _causes(*result):
            group = groups.setdefault((kind, target), FailureGroup(kind, target))
            group.critical |= critical
            if group.run_ids[-1:] != [pk]:
                group.run_ids.append(pk)
    return sorted(groups.values(), key=lambda group: -len(group.run_ids))


def _causes(status: Any, own: Any, reasons: Any, checks: Any) -> Iterator[tuple[str, str, bool]]:
    """Yields (kind, target, critical) for each cause. `own` is the checks' own status."""
    failed = [check for check in checks or () if not check["passed"]]
    for check in failed:
        kind = words(check["type"])
        if status == RunStatus.ERROR and check.get("reason") in reasons:
            kind = f"Undecided: {kind.lower()}"
        yield kind, str(check.get("target") or ""), bool(check.get("critical"))
    if failed:
        return
    if status == RunStatus.FAILED and own != status:
        yield "Failed by a reviewer", "", False
    else:
        # Only the first sentence is kept. Later ones hold positions and ids, which differ by run.
        cause = clip(str(reasons[0] if reasons else "").partition(". ")[0].rstrip("."), 160)
        yield "No answer" if status == RunStatus.ERROR else "No check ran", cause, False


class Progress(Fragment):
    template = "registry/batch/progress.html"
    rows = EvaluationBatch.objects.all()

    def context(self) -> dict[str, Any]:
        return {"batch": self.row, "pace": pace(self.row), "workers": count_workers()}


class Measures(Fragment):
    template = "registry/parts/measures.html"
    rows = BATCHES

    def context(self) -> dict[str, Any]:
        """They take seconds to work out, so they are kept until a result changes."""
        batch = self.row
        key = f"measures-{digest([batch.pk, str(batch.created_at), str(batch.updated_at)])}"
        return {"measures": cache.get_or_set(key, lambda: _measures(batch), timeout=None)}


class Cancel(ActionPage):
    rows = BATCHES

    def act(self) -> str:
        return page_of(cancel_batch(batch=self.row))


class Retry(ActionPage):
    rows = BATCHES

    def act(self) -> str:
        return page_of(rerun(RETRY, self.row))


class TopUp(ActionPage):
    rows = BATCHES

    def act(self) -> str:
        return page_of(rerun(TOP_UP, self.row))


class Rescore(FormPage):
    """For a batch with no judge, the form is shown only if today's checks need one."""

    section = "evaluationbatch"
    form_class = RescoreForm
    button = "Rescore"
    rows = BATCHES

    def context(self) -> dict[str, Any]:
        return {
            "title": f"Rescore batch {self.row.pk}",
            "workflow": self.row.workflow,
            "lead": "Puts its answers through today's checks, as a new batch.",
        }

    def form_options(self) -> dict[str, Any]:
        return {"initial": {"judge": self.row.judge, "pairwise": self.row.pairwise}}

    def save(self, form: RescoreForm) -> str:
        return page_of(rerun(RESCORE, self.row, **form.cleaned_data))


class BatchAdmin(ReadOnlyList):
    list_display = (
        *("__str__", "outcome", "source", "prompt_version", "model_name"),
        *("passed", "score", "latency", "cost", "created"),
    )
    list_filter = ("workflow", VerdictFilter, BranchFilter, CommitFilter, "status", "provider")
    search_fields = ("model_name", "prompt_version__version", "workflow__name", "branch", "commit")
    prefetch = ("workflow", "prompt_version")
    pages = {
        "add": ("add/", StartBatch),
        "change": ("<id:pk>/change/", BatchPage),
        "progress": ("<id:pk>/progress/", Progress),
        "measures": ("<id:pk>/measures/", Measures),
        "cancel": ("<id:pk>/cancel/", Cancel),
        "retry": ("<id:pk>/retry/", Retry),
        "top_up": ("<id:pk>/top-up/", TopUp),
        "rescore": ("<id:pk>/rescore/", Rescore),
        "approve": ("<id:pk>/approve/", Approve),
    }

    @admin.display(description="workflow and branch", ordering="workflow")
    def source(self, batch: EvaluationBatch) -> str:
        ref = render_to_string("registry/batch/ref.html", {"batch": batch})
        return format_html('<bdi>{}</bdi><div class="quiet">{}</div>', batch.workflow, ref)

    @admin.display(description="verdict and status", ordering="verdict")
    def outcome(self, batch: EvaluationBatch) -> str:
        verdict = render_to_string("registry/batch/verdict.html", {"batch": batch})
        return format_html('{}<div class="quiet">{}</div>', verdict, words(batch.status))

    @admin.display(description="runs passed")
    def passed(self, batch: EvaluationBatch) -> str:
        return "pairwise" if batch.pairwise else f"{batch.passed_runs:,} of {batch.total_runs:,}"

    def score(self, batch: EvaluationBatch) -> Any:
        return f"{batch.errored_runs:,} errored" if batch.errored_runs else batch.telling_score

    @admin.display(description="latency p50")
    def latency(self, batch: EvaluationBatch) -> str | None:
        return batch.known_usage.rows().get("Latency p50")

    def cost(self, batch: EvaluationBatch) -> str | None:
        return batch.known_usage.rows().get("Cost")
