"""How the pages spell a branch and a stored verdict."""

from django import template
from django.utils.text import capfirst

from evaluation.comparison.ruling import without_label
from evaluation.reports.branch import DETACHED

register = template.Library()


@register.filter
def branch_name(branch: str) -> str:
    return "Commits on no branch" if branch == DETACHED else branch


@register.filter
def finding(headline: str) -> str:
    """A verdict's headline without its label, which the badge beside it gives."""
    return capfirst(without_label(headline) or headline)
