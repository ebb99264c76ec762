from decimal import Decimal
from typing import TYPE_CHECKING

from django.db import models

from evaluation.comparison.results import StoppingRule
from evaluation.experiments.settings import AUTO, MAX_REPEATS
from evaluation.experiments.usage import Usage
from evaluation.scoring.result import round_score
from registry.models.base import OrderedJSONField, between
from registry.models.cases import CaseRevision
from registry.models.experiments import ExperimentRow

if TYPE_CHECKING:
    from registry.models.comparisons import StoredComparison

MAX_REF = 300


class BatchStatus(models.TextChoices):
    QUEUED = "QUEUED"
    RUNNING = "RUNNING"
    CANCEL_REQUESTED = "CANCEL_REQUESTED"
    COMPLETED = "COMPLETED"
    COMPLETED_WITH_FAILURES = "COMPLETED_WITH_FAILURES"
    CANCELLED = "CANCELLED"
    ERROR = "ERROR"


class Runner(models.TextChoices):
    WORKER = "WORKER"
    COMMAND = "COMMAND"
    NOBODY = "NOBODY"


class VerdictState(models.TextChoices):
    DUE = "DUE"
    OLD = "OLD", "Due, and it ended before verdicts were stored"
    STORED = "STORED"


class EvaluationBatch(ExperimentRow):
    VERDICT_DUE = {
        "verdict": None,
        "verdict_state": models.Case(
            models.When(is_history=True, then=models.Value(VerdictState.OLD)),
            default=models.Value(VerdictState.DUE),
        ),
    }
    """The values that have a verdict worked out again, because what it rests on has changed."""
    OPEN = (BatchStatus.QUEUED, BatchStatus.RUNNING, BatchStatus.CANCEL_REQUESTED)
    COMPLETE = (BatchStatus.COMPLETED, BatchStatus.COMPLETED_WITH_FAILURES)

    concurrency = OrderedJSONField(default=1, help_text="Model calls at a time, or auto.")
    repeats = models.PositiveSmallIntegerField(
        default=1, validators=between(1, MAX_REPEATS), help_text="Runs of each case."
    )
    pricing = OrderedJSONField(
        null=True, blank=True, help_text="inputPerMillion and outputPerMillion, in your currency."
    )
    thresholds = OrderedJSONField(null=True, blank=True)
    pairwise = OrderedJSONField(null=True, blank=True, help_text="Its criterion and margin.")
    stopping_rule = OrderedJSONField(
        null=True, editable=False, help_text="Of `repeats: auto`. The totals are of first runs."
    )
    baseline = models.ForeignKey(
        "Baseline",
        models.PROTECT,
        null=True,
        editable=False,
        related_name="candidates",
        help_text="What it is asked again or judged against, unless that is a suite's file.",
    )
    partial_of = models.IntegerField(
        null=True, editable=False, help_text="Its suite's cases, if a filter chose among them."
    )
    is_experiment = models.BooleanField(
        default=True, editable=False, help_text="Not if it is partial, or refreshed a baseline."
    )
    usage = OrderedJSONField(
        null=True, editable=False, help_text="Tokens, latency and cost, once the batch has ended."
    )
    status = models.CharField(
        max_length=30,
        choices=BatchStatus,
        default=BatchStatus.QUEUED,
        editable=False,
        db_index=True,
    )
    runner = models.CharField(max_length=10, choices=Runner, default=Runner.WORKER, editable=False)
    parent = models.ForeignKey(
        "self",
        models.PROTECT,
        null=True,
        editable=False,
        related_name="children",
        help_text="The batch that this one retries or rescores.",
    )
    shares_reviews_with = models.ForeignKey(
        "self",
        models.PROTECT,
        null=True,
        editable=False,
        related_name="+",
        help_text="The first of the batches whose reviews follow their answers into this one.",
    )
    rubric_version = models.CharField(max_length=16, editable=False)
    ruleset_version = models.CharField(max_length=20, editable=False)
    total_runs = models.IntegerField(default=0, editable=False)
    passed_runs = models.IntegerField(default=0, editable=False)
    failed_runs = models.IntegerField(default=0, editable=False)
    errored_runs = models.IntegerField(default=0, editable=False)
    # In hundredths, because SQLite adds decimals as floats.
    score_sum = models.BigIntegerField(default=0, editable=False)
    gated_writes = models.BigIntegerField(
        default=0, editable=False, help_text="Grows with each result that a report would hold."
    )
    failing_calls = OrderedJSONField(
        null=True, editable=False, help_text="Its worker's failed calls that await another try."
    )
    failure_reasons = OrderedJSONField(default=list, editable=False)
    cancel_requested_at = models.DateTimeField(null=True, editable=False)
    takeovers = models.IntegerField(
        default=0, editable=False, help_text="Holders that died since the last stored answer."
    )
    journal = models.CharField(
        max_length=100,
        null=True,
        unique=True,
        editable=False,
        help_text="The name of the journal that a command's batch is ingested from.",
    )
    journal_offset = models.BigIntegerField(
        default=0, editable=False, help_text="How many bytes of the journal are ingested."
    )
    run_key = models.CharField(
        max_length=64, null=True, db_index=True, editable=False, help_text="Its report's run id."
    )
    origin = OrderedJSONField(
        null=True, editable=False, help_text="Its report's commit and branch, and who pushed it."
    )
    suite_checks = OrderedJSONField(
        null=True, editable=False, help_text="The checks that its suite added to every case."
    )
    snapshot = models.ForeignKey(
        "Snapshot", models.PROTECT, null=True, editable=False, related_name="batches"
    )
    branch = models.CharField(max_length=MAX_REF, null=True, editable=False)
    commit = models.CharField(max_length=MAX_REF, null=True, editable=False)
    ended_at = models.DateTimeField(
        null=True, editable=False, help_text="When it ended here. A pushed run completed earlier."
    )
    command_verdict = OrderedJSONField(
        null=True, editable=False, help_text="What the command that ran it said, if that is known."
    )
    verdict = models.CharField(max_length=10, null=True, editable=False)
    verdict_headline = models.TextField(default="", editable=False)
    verdict_reasons = OrderedJSONField(default=list, editable=False)
    verdict_gates = OrderedJSONField(
        null=True, editable=False, help_text="What it was held to, and which of that it failed."
    )
    worse_cases = OrderedJSONField(
        default=list, editable=False, help_text="Those that broke when they were asked again."
    )
    verdict_state = models.CharField(
        max_length=6, choices=VerdictState, default=VerdictState.DUE, editable=False, db_index=True
    )
    is_history = models.BooleanField(
        default=False, editable=False, help_text="Whether it ended before verdicts were stored."
    )
    verdict_tries = models.IntegerField(
        default=0, editable=False, help_text="Workers that began to work its verdict out."
    )
    verdict_tried_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["workflow", "branch"], name="batches_by_branch")]
        verbose_name = "batch"
        verbose_name_plural = "batches"

    def __str__(self) -> str:
        return f"Batch {self.pk}"

    @property
    def completed_runs(self) -> int:
        return self.passed_runs + self.failed_runs + self.errored_runs

    @property
    def average_score(self) -> Decimal | None:
        if not self.completed_runs:
            return None
        return round_score(Decimal(self.score_sum) / 100 / self.completed_runs)

    @property
    def telling_score(self) -> Decimal | None:
        """A pairwise batch has none, since any answer to a case with no check would score 100."""
        return None if self.pairwise else self.average_score

    @property
    def answered_score(self) -> Decimal | None:
        """The average without the errored runs, which say nothing about the model."""
        answered = self.passed_runs + self.failed_runs
        return round_score(Decimal(self.score_sum) / 100 / answered) if answered else None

    @property
    def pass_rate(self) -> float | None:
        """The share of the answered runs that passed, in which every case weighs the same.

        The totals leave out a stopping rule's later runs. A pairwise batch has no rate.
        """
        answered = self.passed_runs + self.failed_runs
        return self.passed_runs / answered if answered and not self.pairwise else None

    @property
    def rule(self) -> StoppingRule | None:
        return StoppingRule.from_fields(self.stopping_rule)

    @property
    def given_repeats(self) -> int | str:
        return AUTO if self.stopping_rule else self.repeats

    @property
    def has_repeats(self) -> bool:
        return self.given_repeats != 1

    @property
    def known_usage(self) -> Usage:
        return Usage.from_fields(self.usage)

    @property
    def is_open(self) -> bool:
        return self.status in self.OPEN

    @property
    def is_complete(self) -> bool:
        return self.status in self.COMPLETE

    @property
    def awaits_verdict(self) -> bool:
        """Whether it has ended, and its verdict is still being worked out."""
        return not self.is_open and self.verdict_state != VerdictState.STORED

    @property
    def verdict_grounds(self) -> list[str]:
        """The stored verdict's headline, and then its reasons."""
        is_stored = self.verdict_state == VerdictState.STORED
        return [self.verdict_headline, *self.verdict_reasons] if is_stored else []

    @property
    def stored_comparisons(self) -> list["StoredComparison"]:
        """The comparisons behind the stored verdict, worst first."""
        return [*self.comparisons.all()] if self.verdict_state == VerdictState.STORED else []


class BatchCase(models.Model):
    """One entry of a batch's fixed list of revisions. Ids give the order."""

    batch = models.ForeignKey(EvaluationBatch, models.PROTECT, related_name="cases", db_index=False)
    revision = models.ForeignKey(CaseRevision, models.PROTECT, related_name="+", db_index=False)

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["batch", "id"], name="batch_cases_in_order")]

    def __str__(self) -> str:
        return f"Revision {self.revision_id} in batch {self.batch_id}"
