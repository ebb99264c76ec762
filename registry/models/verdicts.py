from django.db import models

from registry.models.runs import Answer, EvaluationRun


class JudgeVerdict(models.Model):
    """What a judge said to one question about one answer.

    It belongs to the answer, so a rescored batch asks only the questions that are new.
    """

    answer = models.ForeignKey(Answer, models.PROTECT, related_name="verdicts")
    judge_version = models.CharField(max_length=64)
    question_key = models.CharField(max_length=16)
    holds = models.BooleanField(null=True)
    reason = models.TextField(null=True, blank=True)
    error = models.TextField(null=True, blank=True)
    model_version = models.TextField(null=True, blank=True)
    input_tokens = models.BigIntegerField(null=True, blank=True)
    cached_input_tokens = models.BigIntegerField(null=True, blank=True)
    output_tokens = models.BigIntegerField(null=True, blank=True)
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
