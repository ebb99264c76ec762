"""How the admin's pages spell statuses, times, numbers and users' values."""

import json
import re
from datetime import datetime
from decimal import Decimal
from typing import Any

from django import template
from django.urls import reverse
from django.utils import dateformat, timezone
from django.utils.html import format_html

from evaluation.common.phrases import percent
from evaluation.reports.branch import DETACHED
from evaluation.reports.repository import commit_address

register = template.Library()
register.filter(percent)

# Every status has a word and a sign, so that nobody depends on seeing its colour.
LOOKS = {
    ("good", "✓"): ("PASSED", "COMPLETED", "HOLDS", "ACTIVE", "ENABLED", "MET", "BEST", "APPROVED"),
    ("good", "→"): ("DELIVERED",),
    ("good", "↑"): ("IMPROVED",),
    ("good", "+"): ("NEW",),
    ("bad", "✕"): ("FAILED", "MISSED"),
    ("bad", "↓"): ("REGRESSED", "WORSE"),
    ("warn", "!"): ("ERROR", "CONFLICT", "COMPLETED_WITH_FAILURES"),
    ("warn", "?"): ("NO_VERDICT", "NOT_COMPARABLE", "UNDECIDED", "UNKNOWN", "NOT_RANKED"),
    ("warn", "↻"): ("OUTDATED", "RETRYING"),
    ("busy", "●"): ("RUNNING", "NO_VERDICT_YET", "OUTPUT_CAPTURED", "CANCEL_REQUESTED", "UPDATED"),
    ("plain", "="): ("UNCHANGED",),
    ("plain", "≈"): ("WITHIN_CHANCE",),
}
_LOOK_OF = {status: look for look, statuses in LOOKS.items() for status in statuses}


@register.filter
def badge(status: str) -> str:
    look, sign = _LOOK_OF.get(status, ("plain", "○"))
    markup = '<span class="badge {}"><span aria-hidden="true">{}</span> {}</span>'
    return format_html(markup, look, sign, words(status))


@register.filter
def tone(status: str) -> str:
    return _LOOK_OF.get(status, ("plain",))[0]


@register.filter
def words(name: str) -> str:
    """Spells a name such as NOT_COMPARABLE or requiredFact as plain words."""
    return re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", str(name)).capitalize()


@register.filter
def when(moment: datetime | None) -> str:
    if not moment:
        return "—"
    shape = "j M, H:i" if moment.year == timezone.now().year else "j M Y"
    markup = '<time datetime="{}" title="{} UTC">{}</time>'
    full = dateformat.format(moment, "j M Y, H:i:s")
    return format_html(markup, moment.isoformat(), full, dateformat.format(moment, shape))


@register.filter
def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 90:
        return f"{max(round(seconds), 1)} s"
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"


@register.filter
def figure(number: Decimal | float | None) -> str:
    """A score to two decimal places, and any other number to none."""
    if number is None or isinstance(number, str):
        return "—"
    return f"{number:.2f}" if isinstance(number, Decimal) else f"{number:,.0f}"


@register.filter
def signed(delta: Decimal | float | None) -> str:
    if delta is None:
        return "—"
    return f"{delta:+.2f}".replace("-", "\N{MINUS SIGN}") if delta else "0.00"


@register.filter
def as_json(value: Any) -> str:
    """JSON on one line, so that "7" and 7 look different."""
    return json.dumps(value, ensure_ascii=False)


@register.filter
def readable(value: Any) -> str:
    """Text as it is, and anything else as JSON, on one line when it is short."""
    if isinstance(value, str):
        return value
    line = as_json(value)
    return line if len(line) <= 140 else json.dumps(value, indent=2, ensure_ascii=False)


@register.filter
def split_off_names(reason: str) -> tuple[str, str]:
    """A reason's statement, and the names of cases that follow it."""
    statement, colon, names = reason.partition(": '")
    return statement + colon[:1], colon[1:] + names


@register.filter
def entries(mapping: dict[str, Any]) -> list[tuple[str, Any]]:
    """Lists a mapping's items. In a template, `.items` would find a user's key of that name."""
    return list(mapping.items())


@register.filter
def page(row: Any, name: str = "change") -> str:
    return reverse(f"admin:registry_{row._meta.model_name}_{name}", args=[row.pk])


@register.filter
def branch_name(branch: str) -> str:
    return "Commits on no branch" if branch == DETACHED else branch


@register.filter
def commit_url(batch: Any) -> str:
    """Leads to the commit in its repository, or else to the workflow's batches of that commit."""
    address = commit_address((batch.origin or {}).get("repository"), batch.commit or "")
    among = {"workflow__id__exact": batch.workflow_id, "commit": batch.commit}
    return address or reverse("admin:registry_evaluationbatch_changelist", query=among)
