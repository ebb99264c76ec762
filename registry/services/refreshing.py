"""Bringing a batch up to today's cases, under its own prompt and settings."""

from typing import Any

from django.db import transaction

from evaluation.experiments.judge_settings import judge_version
from evaluation.experiments.validation import require_fields
from evaluation.scoring.score import RULESET_VERSION
from registry.errors import InvalidState
from registry.models import EvaluationBatch
from registry.queries.cases import listed_cases
from registry.queries.lineage import Lineage
from registry.services.batch_status import lock_batch
from registry.services.reruns import rerun_on


@transaction.atomic
def refresh_batch(
    *, batch: EvaluationBatch, judge: dict[str, Any] | None = None
) -> EvaluationBatch:
    """A batch of the enabled cases that keeps every answer whose request is the same.

    It is this batch or one made from it, if that is up to date, so nothing is paid for twice.
    No baseline moves: that takes an approval.
    """
    lock_batch(batch.pk)
    enabled = batch.workflow.cases.filter(enabled=True)
    cases, judge = listed_cases(enabled), judge or batch.judge
    family = [batch.pk, *Lineage([batch.workflow_id]).descendants(batch.pk)]
    revision_ids = {case.revision_id for case in cases}
    newest_first = list(EvaluationBatch.objects.filter(pk__in=family).order_by("-pk"))
    judged = any(case.needs_judge for case in cases)
    for each in newest_first:
        if (
            (each.is_open or each.is_complete)
            and each.ruleset_version == RULESET_VERSION
            and (not judged or each.judge_version == judge_version(judge))
            and set(each.cases.values_list("revision", flat=True)) == revision_ids
        ):
            return each
    if busy := next((each for each in newest_first if each.is_open), None):
        raise InvalidState(f"Batch {busy.pk} is {busy.status}. Wait for it, or cancel it.")

    contents = enabled.values_list("name", "revision__content").iterator()
    inputs = ((name, content["inputPayload"]) for name, content in contents)
    require_fields(batch.prompt_version.prompt, batch.provider, inputs, field="promptVersionId")
    return rerun_on(cases, batch=batch, spare=newest_first[0], judge=judge)
