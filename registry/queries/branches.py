"""Which batches belong to a branch, and which branches a workflow has.

The main branch is the one that the workflow names, or else both main and master. It also has the
batches that came from no repository, such as those started in the admin. A commit that was run on
no known branch could be any pull request, so those commits make a branch of their own.
"""

from collections.abc import Sequence

from django.db.models import Max, Q

from evaluation.reports.branch import DETACHED, USUAL_MAIN
from registry.models import EvaluationBatch, Workflow

MAIN = None
"""Stands for the main branch, whatever its name."""
Branch = str | None

SPEAKS_FOR_BRANCH = Q(is_experiment=True) | Q(partial_of__isnull=False, verdict="REGRESSED")
"""A partial run can show a regression, and nothing else."""


def main_names(workflow: Workflow) -> Sequence[str]:
    return (workflow.main_branch,) if workflow.main_branch else USUAL_MAIN


def branch_of(workflow: Workflow, name: str | None, commit: str | None = None) -> Branch:
    """The branch of a batch that has this name for it, and this commit."""
    name = name or (DETACHED if commit else MAIN)
    return MAIN if name in main_names(workflow) else name


def on_branch(workflow: Workflow, *branches: Branch) -> Q:
    """Finds the workflow's batches of these branches, which are as `branch_of` gives them."""
    names = [name for each in branches for name in ([each] if each else main_names(workflow))]
    found = named(*names) | Q(branch=None, commit=None) if MAIN in branches else named(*names)
    return found & Q(workflow=workflow)


def named(*names: str) -> Q:
    """Finds the batches that ran on a branch of exactly one of these names."""
    detached = Q(branch=None, commit__isnull=False) if DETACHED in names else Q()
    return Q(branch__in=names) | detached


def other_branches(workflows: Sequence[Workflow]) -> dict[int, list[str]]:
    """By workflow, its branches besides the main one, with the most recently used first."""
    owners = {workflow.pk: workflow for workflow in workflows}
    rows = (
        EvaluationBatch.objects.filter(SPEAKS_FOR_BRANCH, workflow__in=owners)
        .values("workflow", "branch")
        .annotate(last=Max("pk"), a_commit=Max("commit"))
        .order_by("-last")
    )
    found: dict[int, list[str]] = {pk: [] for pk in owners}
    for pk, name, commit in rows.values_list("workflow", "branch", "a_commit"):
        if branch := branch_of(owners[pk], name, commit):
            found[pk].append(branch)
    return found
