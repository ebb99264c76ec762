from typing import Any

import msgspec
from django.conf import settings
from django.db import models
from django.utils import timezone

from evaluation.experiments.settings import MAX_NAME
from evaluation.scoring import answer as scoring
from providers import ModelCall
from registry.models.base import OrderedJSONField, between
from registry.models.batches import EvaluationBatch
from registry.models.cases import CaseRevision, EvaluationCase
from registry.models.experiments import ExperimentRow
from registry.models.texts import SharedJSONField, SharedTextField, Text


class RunStatus(models.TextChoices):
    PENDING = "PENDING"
    RUNNING = "RUNNING"
    OUTPUT_CAPTURED = "OUTPUT_CAPTURED"
    PASSED = "PASSED"
    FAILED = "FAILED"
    ERROR = "ERROR"


class ResultSource(models.TextChoices):
    CHECKS = "CHECKS"
    REVIEWER = "REVIEWER"


class Answer(models.Model):
    """What one request gave, or why it gave nothing, in the form of `scoring.Answer.as_dict`.

    A stored row never changes, so a retried or rescored batch points at its parent's rows.
    """

    rendered_prompt = SharedTextField(null=True, blank=True)
    texts = models.ManyToManyField(Text, editable=False, related_name="answers")
    raw_output = models.TextField(null=True, blank=True)
    cut_off = models.BooleanField(default=False)
    refused = models.BooleanField(default=False)
    error = models.TextField(null=True, blank=True)
    latency_ms = models.BigIntegerField(null=True, blank=True)
    input_tokens = models.BigIntegerField(null=True, blank=True)
    output_tokens = models.BigIntegerField(null=True, blank=True)
    cached_input_tokens = models.BigIntegerField(null=True, blank=True)
    cache_write_tokens = models.BigIntegerField(null=True, blank=True)
    hour_cache_write_tokens = models.BigIntegerField(null=True, blank=True)
    model_version = models.CharField(max_length=MAX_NAME, null=True, blank=True)
    before_redaction = OrderedJSONField(null=True, blank=True)
    transcript = OrderedJSONField(null=True, blank=True)
    steps = OrderedJSONField(null=True, blank=True)
    model_calls = SharedJSONField(null=True, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Answer {self.pk}"

    @property
    def value(self) -> scoring.Answer:
        return scoring.Answer.from_dict(
            {name: getattr(self, name) for name in scoring.ANSWER_FIELDS}
        )

    @property
    def calls(self) -> list[ModelCall]:
        """An observed application's calls to models, which `value` spares its readers."""
        return msgspec.convert(self.model_calls or [], list[ModelCall])


def _never_deleted(model: Any) -> Any:
    """An optional link to a review or a revision. With no constraint, a prune needs no index."""
    return models.ForeignKey(
        model,
        models.DO_NOTHING,
        null=True,
        editable=False,
        related_name="+",
        db_index=False,
        db_constraint=False,
    )


class EvaluationRun(ExperimentRow):
    EXECUTING = (RunStatus.RUNNING, RunStatus.OUTPUT_CAPTURED)

    evaluation_case = models.ForeignKey(EvaluationCase, models.PROTECT, related_name="runs")
    revision = models.ForeignKey(
        CaseRevision, models.PROTECT, related_name="+", editable=False, db_index=False
    )
    batch = models.ForeignKey(
        EvaluationBatch,
        models.PROTECT,
        null=True,
        editable=False,
        related_name="runs",
        db_index=False,
    )
    repeat = models.PositiveSmallIntegerField(default=0, editable=False)
    status = models.CharField(
        max_length=20, choices=RunStatus, default=RunStatus.PENDING, editable=False
    )
    answer = models.ForeignKey(
        Answer, models.PROTECT, null=True, editable=False, related_name="+", db_index=False
    )
    result = models.ForeignKey(
        "Result", models.PROTECT, null=True, editable=False, related_name="+", db_index=False
    )
    # The latest result that the checks gave, which a reviewer's does not displace.
    checks_result = models.ForeignKey(
        "Result", models.PROTECT, null=True, editable=False, related_name="+", db_index=False
    )
    # A review of its answer from before the case changed, until the run is reviewed again.
    outdated_review = _never_deleted("Result")

    class Meta:
        default_permissions = ()
        verbose_name = "run"
        constraints = [
            models.UniqueConstraint(fields=["batch", "revision", "repeat"], name="one_run_a_slot")
        ]
        # With the id, PostgreSQL reads a page in order instead of sorting the whole batch.
        indexes = [
            models.Index(fields=["batch", "id"], name="runs_in_order"),
            models.Index(fields=["batch", "status", "id"], name="runs_by_status"),
            models.Index(
                fields=["batch", "status"],
                condition=models.Q(result__gt=models.F("checks_result")),
                name="runs_reviewed",
            ),
            models.Index(
                fields=["outdated_review"],
                condition=models.Q(outdated_review__isnull=False),
                name="runs_with_outdated_review",
            ),
            # Without these, the database reads every run for each row that a prune deletes.
            models.Index(fields=["answer"], name="runs_by_answer"),
            models.Index(fields=["result"], name="runs_by_result"),
            models.Index(fields=["checks_result"], name="runs_by_checks_result"),
        ]

    def __str__(self) -> str:
        return f"Run {self.pk}"

    @property
    def review_outdated(self) -> bool:
        return self.outdated_review_id is not None

    @property
    def own_answer_id(self) -> int | None:
        """The answer that a retry or a rescore keeps, even where a reviewer has replaced it."""
        return (self.checks_result or self).answer_id


class Result(models.Model):
    """The checks' or a reviewer's score for an answer. Append-only; the run shows its latest."""

    run = models.ForeignKey(EvaluationRun, models.PROTECT, related_name="results")
    answer = models.ForeignKey(Answer, models.PROTECT, related_name="+", db_index=False)
    source = models.CharField(max_length=10, choices=ResultSource)
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+"
    )
    status = models.CharField(max_length=20, choices=RunStatus)
    score = models.DecimalField(max_digits=5, decimal_places=2, validators=between(0, 100))
    confidence = models.DecimalField(
        max_digits=5, decimal_places=2, null=True, blank=True, validators=between(0, 100)
    )
    critical_failure = models.BooleanField(default=False)
    calls_reported = models.BooleanField(null=True, editable=False)
    parsed_output = OrderedJSONField(null=True, blank=True)
    failure_reasons = OrderedJSONField(default=list)
    check_results = OrderedJSONField(default=list)
    reviewer_notes = models.CharField(max_length=2000, null=True, blank=True)
    # True for a review from the random queue, which was given without sight of the judge's verdict.
    drawn = models.BooleanField(null=True, editable=False)
    ruleset_version = models.CharField(max_length=20)
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    # The review that this one repeats, from another run with the same answer.
    copy_of = _never_deleted("self")
    # What the case said for this result, if its single run has been rescored since.
    earlier_revision = _never_deleted(CaseRevision)

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(fields=["answer"], name="results_by_answer"),
            models.Index(
                fields=["source", "id"],
                condition=models.Q(source=ResultSource.REVIEWER),
                name="reviews_in_order",
            ),
        ]

    def __str__(self) -> str:
        return f"Result {self.pk}"

    @property
    def passed(self) -> bool:
        return self.status == RunStatus.PASSED

    @property
    def is_only_an_answer(self) -> bool:
        """Whether it passed with no check to pass, as a case may under a pairwise verdict."""
        return self.passed and self.source == ResultSource.CHECKS and not self.check_results

    @property
    def original_id(self) -> int:
        return self.copy_of_id or self.pk

    @property
    def revision(self) -> CaseRevision:
        return self.earlier_revision or self.run.revision


class JudgeVerdict(models.Model):
    """What a judge said to one question about one answer.

    It belongs to the answer, so a rescored batch asks only the questions that are new.
    """

    answer = models.ForeignKey(Answer, models.PROTECT, related_name="verdicts")
    judge_version = models.CharField(max_length=64)
    question_key = models.CharField(max_length=16)
    holds = models.BooleanField(null=True)
    winner = models.CharField(max_length=3, null=True, help_text="Of two answers: A, B or tie.")
    reason = models.TextField(null=True, blank=True)
    error = models.TextField(null=True, blank=True)
    model_version = models.TextField(null=True, blank=True)
    input_tokens = models.BigIntegerField(null=True, blank=True)
    cached_input_tokens = models.BigIntegerField(null=True, blank=True)
    cache_write_tokens = models.BigIntegerField(null=True, blank=True)
    hour_cache_write_tokens = models.BigIntegerField(null=True, blank=True)
    output_tokens = models.BigIntegerField(null=True, blank=True)
    vendor = models.TextField(null=True, blank=True)
    model = models.TextField(null=True, blank=True)
    # A judge's error applies only to this run. Another run with the same answer asks again.
    run = models.ForeignKey(
        EvaluationRun, models.PROTECT, null=True, related_name="+", db_index=False
    )
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        default_permissions = ()
        verbose_name = "judgement"
        indexes = [models.Index(fields=["run"], name="judgements_by_run")]

    def __str__(self) -> str:
        return f"Judgement {self.pk}"
