"""Which batches belong to a branch, and which branches a workflow has.

The main branch is the one that the workflow names, or else both main and master. It also has the
batches that came from no repository, such as those started in the admin. A commit that was run on
no known branch could be any pull request, so those commits make a branch of their own.
"""

from collections.abc import Sequence

from django.db.models import F, Max, OuterRef, Q, Subquery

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
    return _of_branches(workflow, branches) & Q(workflow=workflow)


def on_branch_of_each(workflows: Sequence[Workflow], branch: Branch) -> Q:
    """Workflows that call the main branch the same share a condition, which keeps it short."""
    found = Q(pk__in=[])
    for name, one in {each.main_branch: each for each in workflows}.items():
        alike = [each.pk for each in workflows if each.main_branch == name]
        found |= _of_branches(one, [branch]) & Q(workflow__in=alike)
    return found


def _of_branches(workflow: Workflow, branches: Sequence[Branch]) -> Q:
    names = [name for each in branches for name in ([each] if each else main_names(workflow))]
    return named(*names) | Q(branch=None, commit=None) if MAIN in branches else named(*names)


def start_of_last(count: int, workflows: Sequence[Workflow], counted: Q) -> dict[int, int]:
    """By workflow, the batch that began the last `count` such experiments of its main branch.

    It is 0 if there are fewer. No older batch is read, so a long history costs nothing.
    """
    # Adding 0 leaves the database only the index on workflow, which it can read backwards.
    firsts = EvaluationBatch.objects.alias(made_from=F("parent") + 0).filter(made_from=None)
    firsts = firsts.filter(on_branch_of_each(workflows, MAIN), counted, is_experiment=True)
    newest = firsts.filter(workflow=OuterRef("pk")).order_by("-pk").values("pk")
    owners = Workflow.objects.filter(pk__in=[each.pk for each in workflows])
    found = owners.values_list("pk", Subquery(newest[count - 1 : count]))
    return {pk: start or 0 for pk, start in found}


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
