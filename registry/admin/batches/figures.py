"""What a batch's page works out from its runs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from evaluation.common.digests import digest
from evaluation.common.text import clip
from registry.models import EvaluationBatch, RunStatus
from registry.templatetags.workspace import words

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


def failure_groups(batch: EvaluationBatch) -> list[FailureGroup]:
    """The largest first. A run is in the group of each check that it failed."""
    runs = batch.runs.filter(status__in=(RunStatus.FAILED, RunStatus.ERROR)).order_by("pk")
    own = (f"checks_result__{name}" for name in ("status", "failure_reasons", "check_results"))
    rows = runs.values_list("pk", "status", *own)[:MOST_RUNS_READ]
    groups: dict[tuple[str, str], FailureGroup] = {}
    for pk, *result in rows:
        for kind, target, critical in _causes(*result):
            group = groups.setdefault((kind, target), FailureGroup(kind, target))
            group.critical |= critical
            if group.run_ids[-1:] != [pk]:
                group.run_ids.append(pk)
    return sorted(groups.values(), key=lambda group: -len(group.run_ids))


def _causes(status: Any, own: Any, reasons: Any, checks: Any) -> Iterator[tuple[str, str, bool]]:
    """`own` is the status that the checks gave, and the rest is theirs too."""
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
        # Only the first sentence: later ones hold positions and ids, which differ for every run.
        cause = clip(str(reasons[0] if reasons else "").partition(". ")[0].rstrip("."), 160)
        yield "No answer" if status == RunStatus.ERROR else "No check ran", cause, False
