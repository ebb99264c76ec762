"""The cases of a batch or a workflow, without their content."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.db.models import QuerySet

from evaluation.experiments.judge_settings import checks_under_judge
from registry.models import (
    CaseRevision,
    Experiment,
)


class ListedCase(NamedTuple):
    """A revision as a batch lists it, without its content."""

    revision_id: int
    case_id: int
    name: str
    input_digest: str
    checks_digest: str
    needs_judge: bool

    def entry(self, experiment: Experiment) -> tuple[str, str, str]:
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
