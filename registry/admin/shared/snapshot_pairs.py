"""A pushed batch against the baseline that came with it."""

from dataclasses import dataclass
from typing import Any

from evaluation.common.naming import camel
from evaluation.comparison.compare import Comparison
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.prompt import PROMPT_COLUMNS
from evaluation.reports.recorded import RecordedRun
from registry.admin.shared.pairs import Pair
from registry.models import (
    Answer,
    CaseRevision,
    EvaluationBatch,
    EvaluationRun,
    PromptVersion,
    Result,
    Snapshot,
)
from registry.queries.comparisons import gated
from registry.queries.pushes import compare_with_snapshot, gate_of_run, snapshot_runs
from registry.services.results import draft_result


@dataclass(frozen=True)
class SnapshotPair(Pair):
    """The pages read rows, so the baseline's side is made of rows that are never saved."""

    @classmethod
    def of_batch(cls, candidate: EvaluationBatch) -> "SnapshotPair":
        """Under the gate that the command used, so that the two give one verdict."""
        assert candidate.snapshot is not None
        header = candidate.snapshot.header
        fields = header["promptVersion"] | header["model"] | {"repeats": header["repeats"]}
        experiment = Experiment.of(fields)
        prompt = {name: fields[camel(name)] for name in PROMPT_COLUMNS if camel(name) in fields}
        baseline = EvaluationBatch(
            workflow=candidate.workflow,
            prompt_version=PromptVersion(version=experiment.version, **prompt),
            **EvaluationBatch.values_of(experiment),
        )
        return cls(baseline, candidate, **gate_of_run(candidate))

    @property
    def snapshot(self) -> Snapshot:
        assert self.candidate.snapshot is not None
        return self.candidate.snapshot

    @property
    def parameters(self) -> dict[str, Any]:
        usual = gate_of_run(self.candidate)
        chosen = {name: v for name in usual if (v := getattr(self, name)) != usual[name]}
        return {"snapshot": self.snapshot.pk, "candidateBatchId": self.candidate.pk, **chosen}

    @property
    def sides(self) -> list[EvaluationBatch]:
        return [self.candidate]

    def compare(self) -> Comparison:
        return compare_with_snapshot(
            snapshot=self.snapshot, candidate=self.candidate, gate=self.gate, alpha=self.alpha
        )

    def outdated(self, comparison: Comparison) -> list[EvaluationBatch]:
        """A snapshot cannot be rescored, and one side alone would no longer match it."""
        return []

    def results(self, case_id: int) -> tuple[Any, Any]:
        revisions = CaseRevision.objects.filter(case=case_id)
        listed = self.candidate.cases.filter(revision__in=revisions).first()
        runs = snapshot_runs(self.snapshot, listed.revision.name) if listed else []
        old = [_unsaved(run, listed.revision) for run in runs if listed and run.result]
        return old, gated(self.candidate.runs.filter(revision__in=revisions))


def _unsaved(recorded: RecordedRun, revision: CaseRevision) -> Result:
    assert recorded.result is not None
    result = draft_result(EvaluationRun(revision=revision), recorded.result)
    result.answer = Answer(**recorded.answer.as_dict())
    return result
