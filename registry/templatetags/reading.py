"""Filters and tags that make reasons, conversations and outdated reviews readable."""

from itertools import cycle
from typing import Any

import regex
from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from evaluation.checks import CheckResult, ToolCalls
from evaluation.common.phrases import grades
from evaluation.rendering import evidence
from providers import read_messages
from registry.admin.shared.answers import Line, Output, message_lines
from registry.admin.shared.expected_calls import ExpectedCalls
from registry.admin.shared.spans import visible
from registry.models import EvaluationBatch, Result
from registry.queries.review_queues import of_batch

register = template.Library()
register.filter(visible)

_QUOTATION = regex.compile(r"""((?<!\w)'[^']*'|"[^"]*")""")
_RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")


@register.filter
def isolated(sentence: str) -> SafeString:
    """Gives each right-to-left quotation in a sentence its own direction."""
    parts = (
        format_html("<bdi>{}</bdi>", visible(part))
        if quoted and _RIGHT_TO_LEFT.search(part)
        else visible(part)
        for quoted, part in zip(cycle((False, True)), _QUOTATION.split(sentence))
    )
    return mark_safe("".join(parts))


@register.filter
def why(result: Result | None) -> str:
    """Gives the result's first reason, or for a nested value the paths that differ."""
    if not (result and result.failure_reasons):
        return ""
    first: str = result.failure_reasons[0]
    check = next((each for each in result.check_results if each["reason"] == first), None)
    return " ".join((check and mismatches(check, result)) or [first])


@register.filter
def mismatches(check: dict[str, Any], result: Result) -> list[str]:
    return evidence.mismatches(CheckResult.of(check), result.parsed_output)


@register.filter
def listed_calls(check: ToolCalls, output: Output | None) -> ExpectedCalls:
    return (output and output.expected_calls.get(check.target)) or ExpectedCalls(check)


@register.filter
def calls_in(check: dict[str, Any], output: Output) -> ExpectedCalls | None:
    return output.expected_calls.get(check["target"]) if check["type"] == ToolCalls.type else None


@register.filter
def grade(value: float) -> str:
    return grades(value)[0]


@register.filter
def as_lines(messages: list[dict[str, Any]]) -> list[Line]:
    return list(message_lines(read_messages(messages)))


@register.inclusion_tag("registry/parts/outdated_reviews.html")
def outdated_reviews(batch: EvaluationBatch) -> dict[str, Any]:
    count = of_batch(batch, "outdated").count() if batch.shares_reviews_with_id else 0
    return {"batch": batch, "count": count}
