"""What a search finds in a case: the values that its author wrote, and none of the keys."""

from collections.abc import Iterator
from typing import Any

from evaluation.cases.case import Case, name_key
from evaluation.common.values import as_text


def fold(text: str) -> str:
    """Equal for texts that differ only in letter case, composition or white space."""
    return " ".join(name_key(text).split())


def searched_values(case: Case) -> Iterator[str]:
    rules, checks = case.rules, case.custom_checks or ()
    without_keywords = {
        "messages": [_said(message.get("content")) for message in case.messages or ()],
        "scoringRules": [rules.critical_required_facts, rules.critical_forbidden_claims],
        "checks": [spec.get("value", spec.get("criterion")) for spec in checks],
    }
    return _leaves(case.as_fields() | without_keywords)


def _said(content: Any) -> Any:
    return [part["text"] for part in content] if isinstance(content, list) else content


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _leaves(child)
    elif value is not None:
        yield as_text(value)
