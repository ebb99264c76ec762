"""A case's content, its validation, and the digests that identify it on any machine."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from evaluation.cases.groups import NO_GROUPS, Groups, tag_faults
from evaluation.cases.rules import Rules, phrase_list_faults, rule_faults
from evaluation.cases.tool_results import result_faults
from evaluation.checks import (
    Check,
    ExpectedField,
    ForbiddenClaim,
    Judge,
    Python,
    RequiredFact,
    build_check,
    check_list_faults,
)
from evaluation.common.digests import short_digest
from evaluation.common.errors import InvalidInput, suggest
from evaluation.common.jsontext import JsonError
from evaluation.common.storable import check_storable
from evaluation.common.text import clip
from evaluation.common.values import canonical, nfc
from providers import message_faults

FIELDS = (
    "name",
    "inputPayload",
    "expectedOutput",
    "requiredFacts",
    "forbiddenClaims",
    "scoringRules",
    "checks",
    "reference",
    "messages",
    "toolResults",
    "tags",
    "notes",
)
MAX_NAME_LENGTH = 150
MAX_TASK_TYPE = 80
DEFAULT_TASK_TYPE = "general"
NO_CHECKS_DIGESTS = {short_digest({"checks": []} | rules) for rules in ({}, {"strictJson": True})}


@dataclass(frozen=True)
class Case:
    """The values as their author gave them. Use `from_fields` for any not yet validated."""

    name: str
    input_payload: dict[str, Any]
    expected_output: dict[str, Any] | None = None
    required_facts: list[str] | None = None
    forbidden_claims: list[str] | None = None
    scoring_rules: dict[str, Any] | None = None
    custom_checks: list[dict[str, Any]] | None = None
    """The API's `checks`."""
    reference: dict[str, Any] | None = None
    messages: list[dict[str, Any]] | None = None
    tool_results: dict[str, Any] | None = None
    tags: list[str] | None = None
    notes: str | None = None

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any], *, may_name_code: bool = False) -> "Case":
        """Build a case from the API's field names, or raise InvalidInput with every fault."""
        faults = {name: found for name in FIELDS if (found := _field_faults(name, fields))}
        if fields.get("checks") is not None:
            sound = None if "reference" in faults else fields
            if found := check_list_faults(fields["checks"], sound, may_name_code=may_name_code):
                faults["checks"] = found
        for unknown in (clip(str(key)) for key in fields if key not in FIELDS):
            faults[unknown] = [f"Unknown field.{suggest(unknown, FIELDS)}"]
        if faults:
            raise InvalidInput(faults)
        return cls.stored(fields["name"].strip(), fields)

    @classmethod
    def stored(cls, name: str, content: Mapping[str, Any]) -> "Case":
        """Build a case from content, under the API's field names, that was validated before."""
        return cls(
            name=name,
            input_payload=content.get("inputPayload") or {},
            expected_output=content.get("expectedOutput"),
            required_facts=content.get("requiredFacts"),
            forbidden_claims=content.get("forbiddenClaims"),
            scoring_rules=content.get("scoringRules"),
            custom_checks=content.get("checks"),
            reference=content.get("reference"),
            messages=content.get("messages"),
            tool_results=content.get("toolResults"),
            tags=content.get("tags"),
            notes=content.get("notes"),
        )

    def to_fields(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "inputPayload": self.input_payload,
            "expectedOutput": self.expected_output,
            "requiredFacts": self.required_facts,
            "forbiddenClaims": self.forbidden_claims,
            "scoringRules": self.scoring_rules,
            "checks": self.custom_checks,
            "reference": self.reference,
            "messages": self.messages,
            "toolResults": self.tool_results,
            "tags": self.tags,
            "notes": self.notes,
        }

    @property
    def needs_judge(self) -> bool:
        return any(spec["type"] == Judge.type for spec in self.custom_checks or ())

    @property
    def needs_code(self) -> bool:
        return any(spec["type"] == Python.type for spec in self.custom_checks or ())

    @property
    def groups(self) -> Groups:
        if not (self.tags or self.custom_checks):
            return NO_GROUPS
        return Groups.of(self.tags or (), self.checks)

    @cached_property
    def rules(self) -> Rules:
        return Rules.of(self.scoring_rules or {}, self.expected_output or {})

    @cached_property
    def checks(self) -> tuple[Check, ...]:
        """Each distinct check once, in the author's order, as critical and heavy as any mention."""
        distinct: dict[tuple[str, ...], Check] = {}
        for check in self._listed_checks():
            first = distinct.setdefault(check.identity, check)
            first.critical |= check.critical
            first.weight = max(first.weight, check.weight)
            first.metrics = tuple(dict.fromkeys((*first.metrics, *check.metrics)))
        return tuple(distinct.values())

    @cached_property
    def input_digest(self) -> str:
        """Of all that the model sees of the case. Key order counts."""
        if self.messages or self.tool_results:
            return short_digest([self.input_payload, self.messages or [], self.tool_results or {}])
        return short_digest(self.input_payload)

    @cached_property
    def checks_digest(self) -> str:
        """Covers what scoring uses, so an edit that cannot move a score keeps baselines valid.

        An option appears only when it is on. Adding one therefore changes no existing digest.
        """
        content: dict[str, Any] = {
            "checks": sorted((check.identity, check.critical) for check in self.checks)
        }
        if self.rules.strict_json:
            content["strictJson"] = True
        if weighted := [check for check in self.checks if check.weight != 1]:
            content["weights"] = sorted((c.identity, canonical(float(c.weight))) for c in weighted)
        return short_digest(content)

    def _listed_checks(self) -> Iterator[Check]:
        rules = self.rules
        critical_fields = {nfc(name) for name in rules.critical_fields}
        for name, value in (self.expected_output or {}).items():
            yield ExpectedField(name, value, critical=nfc(name) in critical_fields)
        for kind, phrases, critical in (
            (RequiredFact, self.required_facts, False),
            (RequiredFact, rules.critical_facts, True),
            (ForbiddenClaim, self.forbidden_claims, False),
            (ForbiddenClaim, rules.critical_claims, True),
        ):
            for phrase in phrases or ():
                yield kind(phrase, rules.match_mode, critical=critical)
        fields = self.to_fields() if self.custom_checks else {}
        yield from (build_check(spec, fields) for spec in self.custom_checks or ())


def name_key(name: str) -> str:
    """Equal for names that differ only in letter case or Unicode composition."""
    return nfc(nfc(name).casefold())


def rubric_version(entries: Iterable[tuple[str, str, str]]) -> str:
    """Identify a set of cases from each one's name, input digest and checks digest."""
    return short_digest(sorted(entries))


def _field_faults(field: str, fields: Mapping[str, Any]) -> list[str]:
    value = fields.get(field)
    if field == "inputPayload" and value in (None, {}) and fields.get("messages"):
        return _lone_conversation_faults(fields["messages"])
    if value is None or field == "checks":
        return ["This field is required."] if field in ("name", "inputPayload") else []
    try:
        check_storable(value)
    except JsonError as error:
        return [str(error)]

    if field == "name":
        return _name_faults(value)
    if field in ("requiredFacts", "forbiddenClaims"):
        return phrase_list_faults(value)
    if field in _VALIDATORS:
        return _VALIDATORS[field](value)
    if not isinstance(value, dict):
        return ["Must be a JSON object."]
    if field == "toolResults":
        return result_faults(value)
    if field == "inputPayload" and "messages" in value and fields.get("messages"):
        return ["An application gets the case's messages under that key. Rename this one."]
    if field == "inputPayload" and not value:
        return ["Must not be empty."]
    if field == "scoringRules":
        readable = not _field_faults("expectedOutput", fields)
        return rule_faults(value, (fields.get("expectedOutput") or {}) if readable else None)
    return []


def _lone_conversation_faults(messages: Any) -> list[str]:
    if message_faults(messages) or messages[-1]["role"] in ("user", "tool"):
        return []
    return ["The case needs an input, or messages that end with a user's turn."]


_VALIDATORS: dict[str, Callable[[Any], list[str]]] = {
    "messages": message_faults,
    "tags": tag_faults,
    "notes": lambda notes: [] if isinstance(notes, str) else ["Must be a string."],
}


def _name_faults(name: Any) -> list[str]:
    if not isinstance(name, str):
        return ["Must be a string."]
    if not name.strip():
        return ["Must not be blank."]
    if len(name.strip()) > MAX_NAME_LENGTH:
        return [f"Must be at most {MAX_NAME_LENGTH} characters."]
    return []
