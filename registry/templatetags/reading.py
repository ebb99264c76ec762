"""What a page adds to a check's result, and to a batch whose reviews followed their answers."""

from typing import Any

from django import template

from evaluation.checks import CheckResult
from evaluation.rendering import mismatches as rendering
from registry.models import EvaluationBatch, Result
from registry.queries.review_queues import of_batch

register = template.Library()


@register.filter
def mismatches(check: dict[str, Any], result: Result) -> list[str]:
    return rendering.mismatches(CheckResult.from_fields(check), result.parsed_output)


@register.inclusion_tag("registry/parts/outdated_reviews.html")
def outdated_reviews(batch: EvaluationBatch) -> dict[str, Any]:
    count = of_batch(batch, "outdated").count() if batch.shares_reviews_with_id else 0
    return {"batch": batch, "count": count}
