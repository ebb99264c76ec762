"""A summary of each workflow, in the same number of queries for any number of workflows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import Count, F, QuerySet

from registry.admin.shared.branch_lines import BranchLine, branch_lines
from registry.admin.shared.trends import small_plots
from registry.models import EvaluationBatch, EvaluationCase, PromptVersion, Workflow
from registry.queries import review_queues
from registry.queries.batch_figures import Lineage
from registry.queries.branches import MAIN, main_names, other_branches
from registry.queries.standings import Approvals, approvals_of

BRANCHES_LISTED = 5
# Counting failed cases reads each failed run, so a batch that has more gives only its total.
MOST_FAILURES_READ = 5000


@dataclass
class Summary:
    workflow: Workflow
    main: BranchLine | None
    branches: list[BranchLine]
    """The other branches that are on `branch_page`."""
    branch_page: Page
    approvals: Approvals
    plot: dict[str, Any] | None
    cases: int
    prompts: int
    pending: int
    failures: int
    """The number of cases that have an unreviewed failure."""
    many_failures: int
    """The latest experiment's failed runs, if they are too many to count by case."""
    failed_by_reviewers: int
    outdated_reviews: int

    @property
    def main_name(self) -> str:
        return " or ".join(main_names(self.workflow))

    @property
    def awaits_review(self) -> bool:
        return bool(self.pending or self.failures or self.many_failures or self.outdated_reviews)


def summarise(
    workflows: Iterable[Workflow], *, branches: int = BRANCHES_LISTED, page: str | None = None
) -> list[Summary]:
    """Each summary has one page of the other branches, with that many on a page."""
    workflows = list(workflows)
    ids = [workflow.pk for workflow in workflows]
    names, approvals = other_branches(workflows), approvals_of(workflows)
    pages = {pk: Paginator(names[pk], branches).get_page(page) for pk in ids}
    lines = branch_lines({each: [MAIN, *pages[each.pk]] for each in workflows}, approvals)
    leading = [line.batch.pk for (_, branch), line in lines.items() if branch is MAIN]

    plots = small_plots(workflows)
    latest = {pk: each[-1] for pk, each in Lineage(ids).finished().items()}
    large = EvaluationBatch.objects.filter(
        pk__in=latest.values(), failed_runs__gt=MOST_FAILURES_READ
    )
    many = dict(large.values_list("workflow", "failed_runs"))
    failed = review_queues.failures(ids, [pk for owner, pk in latest.items() if owner not in many])

    cases = _counts(EvaluationCase.objects.filter(workflow__in=ids, enabled=True))
    prompts = _counts(PromptVersion.objects.filter(workflow__in=ids))
    pending = _run_counts(review_queues.pending(ids))
    failures = _run_counts(failed, Count("evaluation_case", distinct=True))
    overruled = _run_counts(review_queues.failed_by_reviewers(leading))
    outdated = _run_counts(review_queues.outdated(ids, [*latest.values()]))
    return [
        Summary(
            workflow=workflow,
            main=lines.get((pk, MAIN)),
            branches=[lines[pk, name] for name in pages[pk] if (pk, name) in lines],
            branch_page=pages[pk],
            approvals=approvals[pk],
            plot=plots.get(pk),
            cases=cases.get(pk, 0),
            prompts=prompts.get(pk, 0),
            pending=pending.get(pk, 0),
            failures=failures.get(pk, 0),
            many_failures=many.get(pk, 0),
            failed_by_reviewers=overruled.get(pk, 0),
            outdated_reviews=outdated.get(pk, 0),
        )
        for pk, workflow in zip(ids, workflows, strict=True)
    ]


def _counts(rows: QuerySet[Any]) -> dict[int, int]:
    return dict(rows.values_list("workflow").annotate(rows=Count("*")))


def _run_counts(runs: QuerySet[Any], count: Count | None = None) -> dict[int, int]:
    # Adding 0 stops the database from using the index on workflow, which reads all its rows.
    owners = runs.values_list(F("workflow") + 0)
    return dict(owners.annotate(rows=count or Count("pk")))
