"""A case's `scoringRules`. A misspelt rule is refused, because ignoring it would loosen a gate."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evaluation.checks.matching import MatchMode
from evaluation.checks.typography import normalise
from evaluation.common.errors import InvalidInput, KeyFault, suggest
from evaluation.common.text import clip
from evaluation.common.values import nfc


@dataclass(frozen=True, slots=True)
class Rules:
    """The rules with their defaults filled in."""

    match_mode: MatchMode
    strict_json: bool
    critical_fields: Sequence[str]
    critical_facts: Sequence[str]
    critical_claims: Sequence[str]

    @classmethod
    def of(cls, given: Mapping[str, Any], expected_output: Mapping[str, Any]) -> "Rules":
        if faults := rule_faults(given, expected_output):
            raise InvalidInput({"scoringRules": faults})
        return cls(
            match_mode=MatchMode(given.get("matchMode") or MatchMode.WORD_START),
            strict_json=bool(given.get("strictJson")),
            critical_fields=given.get("criticalExpectedFields") or (),
            critical_facts=given.get("criticalRequiredFacts") or (),
            critical_claims=given.get("criticalForbiddenClaims") or (),
        )


def rule_faults(given: Mapping[str, Any], expected_output: Mapping[str, Any] | None) -> list[str]:
    """What is wrong with the rules. Pass None for an `expectedOutput` that is itself at fault."""
    faults = []
    for key, value in given.items():
        if key not in _VALIDATORS:
            hint = suggest(key, _VALIDATORS) or f" The rules are {', '.join(_VALIDATORS)}."
            faults.append(f"Unknown rule '{clip(key)}'.{hint}")
        elif value is not None:
            faults += [KeyFault(key, fault) for fault in _VALIDATORS[key](value)]

    critical = given.get("criticalExpectedFields")
    if expected_output is not None and isinstance(critical, list):
        expected = {nfc(name) for name in expected_output}
        faults += [
            KeyFault(
                "criticalExpectedFields",
                f"'{clip(name)}' is not in expectedOutput." + suggest(name, expected_output),
            )
            for name in critical
            if isinstance(name, str) and nfc(name) not in expected
        ]
    return faults


def phrase_list_faults(value: Any) -> list[str]:
    return _string_list_faults(value) or [
        f"Item {number} is blank." for number, item in enumerate(value, 1) if not normalise(item)
    ]


def _string_list_faults(value: Any) -> list[str]:
    if not isinstance(value, list):
        return ["Must be a list of strings."]
    return [
        f"Item {number} must be a string."
        for number, item in enumerate(value, 1)
        if not isinstance(item, str)
    ]


def _match_mode_faults(value: Any) -> list[str]:
    if value in list(MatchMode):
        return []
    return [f"Must be one of {', '.join(MatchMode)}.{suggest(str(value), MatchMode)}"]


def _boolean_faults(value: Any) -> list[str]:
    return [] if isinstance(value, bool) else ["Must be true or false."]


_VALIDATORS: dict[str, Callable[[Any], list[str]]] = {
    "criticalExpectedFields": _string_list_faults,
    "criticalRequiredFacts": phrase_list_faults,
    "criticalForbiddenClaims": phrase_list_faults,
    "matchMode": _match_mode_faults,
    "strictJson": _boolean_faults,
}
