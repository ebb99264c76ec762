"""A summary of each workflow, in the same number of queries for any number of workflows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import Count, F, QuerySet, Value

from registry.admin.shared.branch_lines import BranchLine, branch_lines
from registry.admin.shared.trends import SMALL_PLOT_POINTS, small_plots
from registry.models import EvaluationCase, PromptVersion, Workflow
from registry.queries import review_queues
from registry.queries.baselines import Approvals, approvals_of
from registry.queries.branches import MAIN, main_names, other_branches
from registry.queries.lineage import Lineage
from registry.queries.trends import Experiments, recent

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

    @property
    def has_regressions(self) -> bool:
        """Whether the main branch's own line shows something to review."""
        return any(held.to_review for held in self.main.held) if self.main else False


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

    among = recent(workflows, SMALL_PLOT_POINTS)
    plots, lineage = small_plots(Experiments(workflows, among)), Lineage(ids, among)
    latest = {pk: each[-1] for pk, each in lineage.finished().items()}
    failed_runs = {pk: lineage.failed_runs[batch] for pk, batch in latest.items()}
    many = {pk: runs for pk, runs in failed_runs.items() if runs > MOST_FAILURES_READ}
    failed = review_queues.failures(ids, [pk for owner, pk in latest.items() if owner not in many])
    counts = _counts(
        cases=_by_workflow(EvaluationCase.objects.filter(workflow__in=ids, enabled=True)),
        prompts=_by_workflow(PromptVersion.objects.filter(workflow__in=ids)),
        pending=_runs_by_workflow(review_queues.pending(ids)),
        failures=_runs_by_workflow(failed, Count("evaluation_case", distinct=True)),
        failed_by_reviewers=_runs_by_workflow(review_queues.failed_by_reviewers(leading)),
        outdated_reviews=_runs_by_workflow(review_queues.outdated(ids, [*latest.values()])),
    )
    return [
        Summary(
            workflow=workflow,
            main=lines.get((pk, MAIN)),
            branches=[lines[pk, name] for name in pages[pk] if (pk, name) in lines],
            branch_page=pages[pk],
            approvals=approvals[pk],
            plot=plots.get(pk),
            many_failures=many.get(pk, 0),
            **{name: each.get(pk, 0) for name, each in counts.items()},
        )
        for pk, workflow in zip(ids, workflows, strict=True)
    ]


def _counts(**queries: QuerySet[Any]) -> dict[str, dict[int, int]]:
    """Makes them all as one query. Each gives workflows with their counts."""
    first, *others = (rows.annotate(counted=Value(name)) for name, rows in queries.items())
    found: dict[str, dict[int, int]] = {name: {} for name in queries}
    for workflow, count, name in first.union(*others, all=True):
        found[name][workflow] = count
    return found


def _by_workflow(rows: QuerySet[Any]) -> QuerySet[Any]:
    return rows.values_list("workflow").annotate(rows=Count("*"))


def _runs_by_workflow(runs: QuerySet[Any], count: Count | None = None) -> QuerySet[Any]:
    # Adding 0 stops the database from using the index on workflow, which reads all its rows.
    return runs.values_list(F("workflow") + 0).annotate(rows=count or Count("pk"))
