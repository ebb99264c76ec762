"""The two sides of a comparison, as the query parameters name them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from django.db.models import QuerySet
from django.http import Http404, HttpRequest
from django.utils.http import urlencode

from evaluation.common.specs import camel
from evaluation.comparison.gate import DEFAULT_ALPHA, MAX_ALPHA, Gate, check_gate
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.prompt import PROMPT_COLUMNS
from evaluation.experiments.settings import judge_version
from evaluation.reports.recorded import RecordedRun
from evaluation.scoring.score import RULESET_VERSION
from registry.admin.shared.pages import row_from_query, url
from registry.models import (
    Answer,
    Baseline,
    CaseRevision,
    EvaluationBatch,
    EvaluationRun,
    PromptVersion,
    Result,
    Snapshot,
    StoredComparison,
    Workflow,
)
from registry.models.findings import Side
from registry.queries import comparisons
from registry.queries.baselines import default_gate
from registry.queries.batch_figures import cases_changed
from registry.queries.batch_results import gated
from registry.queries.findings import Compared, Fresh, Stored
from registry.queries.repositories import gate_of_run, snapshot_runs
from registry.queries.verdicts import held_by, is_own
from registry.services.results import draft_result
from registry.services.verdicts import ensure_verdict

BATCHES = EvaluationBatch.objects.select_related("workflow", "prompt_version")
BATCHES_OFFERED = 100


@dataclass(frozen=True)
class Pair:
    baseline: EvaluationBatch
    candidate: EvaluationBatch
    approval: Baseline | None = None
    """The named baseline that froze the baseline side, if one did."""
    gate: Gate = Gate.STRICT
    alpha: float = DEFAULT_ALPHA
    snapshot: Snapshot | None = None
    """The baseline that came with a push, if one did. `baseline` is then an unsaved row."""

    @classmethod
    def of(cls, against: Baseline | EvaluationBatch, candidate: EvaluationBatch) -> "Pair":
        """Pairs them under the gate of `against`, unless the candidate's stopping rule has one."""
        if isinstance(against, Baseline):
            _, gate, alpha = held_by(against, candidate)
            # More runs of a flaky case fail now and then, which the strict gate would call worse.
            if candidate.repeats > against.batch.repeats and is_own(against, candidate):
                gate = Gate.SIGNIFICANT
            return cls(against.batch, candidate, against, gate, alpha)
        rule = candidate.rule
        gate, alpha = (Gate.SIGNIFICANT, rule.alpha) if rule else default_gate(against)
        return cls(against, candidate, None, gate, alpha)

    @classmethod
    def of_push(cls, candidate: EvaluationBatch) -> "Pair":
        """Pairs a pushed batch with its snapshot, under the gate that its command used."""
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
        return cls(baseline, candidate, snapshot=candidate.snapshot, **gate_of_run(candidate))

    @classmethod
    def of_stored(cls, row: StoredComparison, candidate: EvaluationBatch) -> "Pair":
        pair = cls.of(row.baseline, candidate) if row.baseline else cls.of_push(candidate)
        return replace(pair, gate=Gate(row.gate), alpha=row.alpha)

    def with_sides(self, against: Baseline | EvaluationBatch, candidate: EvaluationBatch) -> "Pair":
        return replace(self.of(against, candidate), gate=self.gate, alpha=self.alpha)

    def with_gate_from(self, request: HttpRequest) -> "Pair":
        try:
            alpha = float(request.GET.get("alpha", self.alpha))
            gate, alpha = check_gate(request.GET.get("gate", self.gate), alpha)
        except ValueError:
            raise Http404(f"Use gate strict or significant, and alpha up to {MAX_ALPHA}.") from None
        return replace(self, gate=gate, alpha=alpha)

    @classmethod
    def from_request(cls, request: HttpRequest) -> "Pair":
        approvals = Baseline.objects.select_related("approved_by", "batch__prompt_version")
        candidate = row_from_query(request, "candidateBatchId", BATCHES)
        if candidate and candidate.snapshot_id and "snapshot" in request.GET:
            return cls.of_push(candidate).with_gate_from(request)
        against = row_from_query(request, "baselineId", approvals) or row_from_query(
            request, "baselineBatchId", BATCHES
        )
        if not candidate or not against:
            raise Http404("Name a candidateBatchId, and a baselineBatchId or a baselineId.")
        if against.workflow_id != candidate.workflow_id:
            raise Http404("The two sides belong to different workflows, so they share no cases.")
        return cls.of(against, candidate).with_gate_from(request)

    @property
    def against(self) -> str:
        return str(self.approval or self.snapshot or str(self.baseline).lower())

    @property
    def parameters(self) -> dict[str, Any]:
        if self.snapshot:
            against, usual = {"snapshot": self.snapshot.pk}, self.of_push(self.candidate)
        else:
            side = self.approval or self.baseline
            against = {"baselineId" if self.approval else "baselineBatchId": side.pk}
            usual = self.of(side, self.candidate)
        chosen = {n: v for n in ("gate", "alpha") if (v := getattr(self, n)) != getattr(usual, n)}
        return against | {"candidateBatchId": self.candidate.pk, **chosen}

    @property
    def query(self) -> str:
        return urlencode(self.parameters)

    @property
    def url(self) -> str:
        return url("compare", **self.parameters)

    @cached_property
    def stored(self) -> Stored | None:
        """The comparison that came with the candidate's verdict, if this is one."""
        if not (self.snapshot or self.approval) or self.candidate.is_open:
            return None
        rows = ensure_verdict(self.candidate).comparisons.filter(gate=self.gate, alpha=self.alpha)
        row = rows.filter(baseline=self.approval, snapshot=self.snapshot).first()
        return Stored(row) if row else None

    @cached_property
    def compared(self) -> Compared:
        """Any pair but a stored one is compared now, which is slow for large batches."""
        if self.stored:
            return self.stored
        against = self.snapshot or self.approval or self.baseline
        gate: dict[str, Any] = {"gate": self.gate, "alpha": self.alpha}
        ruling = comparisons.decide_against(against, self.candidate, **gate)
        return Fresh(ruling, self.snapshot or self.baseline, self.candidate)

    @cached_property
    def is_one_experiment(self) -> bool:
        return bool(self.approval and is_own(self.approval, self.candidate))

    def results(self, case_id: int) -> tuple[QuerySet[Result] | list[Result], QuerySet[Result]]:
        """The results that the verdict uses for one case, for each side."""
        # A batch's runs are indexed by revision, not by case.
        revisions = CaseRevision.objects.filter(case=case_id)
        if self.snapshot:
            listed = self.candidate.cases.filter(revision__in=revisions).first()
            runs = snapshot_runs(self.snapshot, listed.revision.name) if listed else []
            unsaved = [_unsaved(run, listed.revision) for run in runs if listed and run.result]
            return unsaved, gated(self.candidate.runs.filter(revision__in=revisions))
        old, new = (b.runs.filter(revision__in=revisions) for b in (self.baseline, self.candidate))
        if self.approval:
            frozen = gated(old, up_to=self.approval.last_result_id)
            return frozen, gated(new)
        read = gated if self.candidate.stopping_rule else _latest
        return read(old), read(new)

    def outdated(self) -> list[EvaluationBatch]:
        """The finished sides that today's cases, rules and `judge` could score differently."""
        if self.snapshot:  # It cannot be rescored, and one side alone would not match it.
            return []
        old, new = self.compared.found.baseline, self.compared.found.candidate
        # Only the judge's server knows which version is today's, so both sides are rescored.
        moved = len({*old.judge_versions, *new.judge_versions}) > 1
        return [
            batch
            for batch, found in self._found_of_sides()
            if batch.is_complete
            and (
                moved
                or found.ruleset_version != RULESET_VERSION
                or cases_changed(batch, found.unchanged_at)
                or self.had_another_judge(batch)
            )
        ]

    def only_rules_changed(self) -> bool:
        """Whether a side was scored under another ruleset, and none of the cases was edited."""
        sides = self._found_of_sides()
        return any(found.ruleset_version != RULESET_VERSION for _, found in sides) and (
            not any(cases_changed(batch, found.unchanged_at) for batch, found in sides)
        )

    def _found_of_sides(self) -> list[tuple[EvaluationBatch, Side]]:
        found = self.compared.found
        by_side = {self.baseline: found.baseline, self.candidate: found.candidate}
        return [(batch, by_side[batch]) for batch in self.sides]

    @property
    def sides(self) -> list[EvaluationBatch]:
        """The sides that are stored batches."""
        if self.snapshot:
            return [self.candidate]
        return list(dict.fromkeys((self.baseline, self.candidate)))

    @property
    def judge(self) -> dict[str, Any] | None:
        """The judge that both sides are rescored with."""
        return self.candidate.judge or self.baseline.judge

    def had_another_judge(self, batch: EvaluationBatch) -> bool:
        differs = batch.judge_version != judge_version(self.judge)
        return differs and batch.cases.filter(revision__needs_judge=True).exists()


def recent_batches(workflow: Workflow) -> QuerySet[EvaluationBatch]:
    """The batches that a menu of sides offers, with only what it shows of them."""
    shown = ("status", "model_name", "errored_runs", "rubric_version", "ruleset_version")
    batches = EvaluationBatch.objects.filter(workflow=workflow).select_related("prompt_version")
    batches = batches.only(*shown, "prompt_version__version")
    return batches.order_by("-pk")[:BATCHES_OFFERED]


def _latest(runs: QuerySet[EvaluationRun]) -> QuerySet[Result]:
    return Result.objects.filter(pk__in=runs.values("result"))


def _unsaved(recorded: RecordedRun, revision: CaseRevision) -> Result:
    assert recorded.result is not None
    result = draft_result(
        EvaluationRun(revision=revision, repeat=recorded.repeat or 0), recorded.result
    )
    result.answer = Answer(**recorded.answer.as_dict())
    return result
