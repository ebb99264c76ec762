"""How the pages spell a verdict's sentences."""

import re

from django import template
from django.utils.text import capfirst

from evaluation.comparison.ruling import without_label

register = template.Library()

# The command and the API name a suite's keys and a report's fields. A page's reader knows neither.
_IN_WORDS = {
    "rubricVersion differs: the ": "",
    "rulesetVersion differs: the ": "",
    "ruleset versions": "versions of the scoring rules",
    "ruleset": "scoring version",
    "passRate": "pass rate",
    "averageScore": "average score",
    "macroF1": "macro F1",
    "judgeCost": "judge's cost",
    "modelCalls": "model calls",
    "inputTokens": "input tokens",
    "outputTokens": "output tokens",
    "latencyP50Ms": "latency p50 in ms",
    "latencyP95Ms": "latency p95 in ms",
    "maxIncrease": "limit on a rise",
    "maxCalls": "the limit on calls",
    "`repeats: auto`": "automatic repeats",
    "`pairwise`": "a pairwise verdict",
    "`pricing`": "pricing",
    "inside `judge`": "to the judge",
}
_QUOTED_OR_TERM = re.compile(
    rf"""(?<!\w)(?:'.*?'(?!\w)|".*?"|({"|".join(map(re.escape, _IN_WORDS))})(?:(?<= )|(?!\w)))"""
)


@register.filter
def in_words(sentence: str) -> str:
    """A verdict's sentence in the reader's words. What it quotes is a user's text, and stays."""
    return _QUOTED_OR_TERM.sub(lambda found: _IN_WORDS.get(found[1], found[0]), sentence)


@register.filter
def finding(headline: str) -> str:
    """A verdict's headline without its label, which the badge beside it gives."""
    return capfirst(without_label(headline) or headline)
