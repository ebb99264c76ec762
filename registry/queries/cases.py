"""The cases of a batch or a workflow."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from django.db.models import QuerySet

from evaluation.cases.case import name_key
from evaluation.experiments.judge_settings import checks_under_judge
from registry.models import (
    CaseRevision,
    ExperimentRow,
    Workflow,
)


class ListedCase(NamedTuple):
    """A revision as a batch lists it, without its content."""

    revision_id: int
    case_id: int
    name: str
    input_digest: str
    checks_digest: str
    needs_judge: bool
    needs_code: bool
    groups: dict[str, Any] | None

    def entry(self, experiment: ExperimentRow) -> tuple[str, str, str]:
        """Its name and digests in an experiment, whose judge is part of a judged case's checks."""
        return self.name, self.input_digest, checks_under_judge(self, experiment.judge_version)


def listed_cases(rows: QuerySet[Any]) -> list[ListedCase]:
    return list(iter_listed_cases(rows))


def iter_listed_cases(rows: QuerySet[Any]) -> Iterator[ListedCase]:
    """The revisions that cases, or a batch's entries, point at, oldest row first."""
    columns = [f"revision__{name}" for name in ("id", *ListedCase._fields[1:])]
    return map(ListedCase._make, rows.order_by("pk").values_list(*columns).iterator())


def listed_case(revision: CaseRevision) -> ListedCase:
    return ListedCase(revision.pk, *(getattr(revision, name) for name in ListedCase._fields[1:]))


def stored_inputs(workflow: Workflow, digests: Mapping[str, str]) -> dict[str, Any]:
    """The inputs that revisions hold for these cases' names and input digests, by digest."""
    cases = workflow.cases.filter(name_key__in=[name_key(name) for name in digests])
    revisions = CaseRevision.objects.filter(case__in=cases, input_digest__in=digests.values())
    ids = dict(revisions.values_list("input_digest", "pk"))
    found = list(CaseRevision.objects.filter(pk__in=ids.values()))
    return {revision.input_digest: revision.content["inputPayload"] for revision in found}
