"""A case's content, its validation, and the digests that identify it on any machine."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from evaluation.checks import Check, ExpectedField, ForbiddenClaim, RequiredFact
from evaluation.errors import InvalidInput, suggest
from evaluation.jsontext import JsonError, check_storable, clip, digest
from evaluation.rules import Rules, phrase_list_faults, rule_faults
from evaluation.values import nfc

FIELDS = (
    "name",
    "inputPayload",
    "expectedOutput",
    "requiredFacts",
    "forbiddenClaims",
    "scoringRules",
)
MAX_NAME_LENGTH = 150


@dataclass(frozen=True)
class Case:
    """The values as their author gave them. Use `from_fields` for any not yet validated."""

    name: str
    input_payload: dict[str, Any]
    expected_output: dict[str, Any] | None = None
    required_facts: list[str] | None = None
    forbidden_claims: list[str] | None = None
    scoring_rules: dict[str, Any] | None = None

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> "Case":
        """Build a case from the API's field names, or raise InvalidInput with every fault."""
        faults = {name: found for name in FIELDS if (found := _field_faults(name, fields))}
        for unknown in (clip(str(key)) for key in fields if key not in FIELDS):
            faults[unknown] = [f"Unknown field.{suggest(unknown, FIELDS)}"]
        if faults:
            raise InvalidInput(faults)
        return cls(
            name=fields["name"].strip(),
            input_payload=fields["inputPayload"],
            expected_output=fields.get("expectedOutput"),
            required_facts=fields.get("requiredFacts"),
            forbidden_claims=fields.get("forbiddenClaims"),
            scoring_rules=fields.get("scoringRules"),
        )

    def to_fields(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "inputPayload": self.input_payload,
            "expectedOutput": self.expected_output,
            "requiredFacts": self.required_facts,
            "forbiddenClaims": self.forbidden_claims,
            "scoringRules": self.scoring_rules,
        }

    @cached_property
    def rules(self) -> Rules:
        return Rules.of(self.scoring_rules or {}, self.expected_output or {})

    @cached_property
    def checks(self) -> tuple[Check, ...]:
        """Each distinct check once, in the author's order; critical if any mention of it is."""
        distinct: dict[tuple[str, ...], Check] = {}
        for check in self._listed_checks():
            distinct.setdefault(check.identity, check).critical |= check.critical
        return tuple(distinct.values())

    @cached_property
    def input_digest(self) -> str:
        """Key order counts, because the model sees it."""
        return _short_digest(self.input_payload)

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
        return _short_digest(content)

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


def name_key(name: str) -> str:
    """Equal for names that differ only in letter case or Unicode composition."""
    return nfc(nfc(name).casefold())


def rubric_version(entries: Iterable[tuple[str, str, str]]) -> str:
    """Identify a set of cases from each one's name, input digest and checks digest."""
    return _short_digest(sorted(entries))


def _short_digest(value: Any) -> str:
    return digest(value)[:16]


def _field_faults(field: str, fields: Mapping[str, Any]) -> list[str]:
    value = fields.get(field)
    if value is None:
        return ["This field is required."] if field in ("name", "inputPayload") else []
    try:
        check_storable(value)
    except JsonError as error:
        return [str(error)]

    if field == "name":
        return _name_faults(value)
    if field in ("requiredFacts", "forbiddenClaims"):
        return phrase_list_faults(value)
    if not isinstance(value, dict):
        return ["Must be a JSON object."]
    if field == "inputPayload" and not value:
        return ["Must not be empty."]
    if field == "scoringRules":
        readable = not _field_faults("expectedOutput", fields)
        return rule_faults(value, (fields.get("expectedOutput") or {}) if readable else None)
    return []


def _name_faults(name: Any) -> list[str]:
    if not isinstance(name, str):
        return ["Must be a string."]
    if not name.strip():
        return ["Must not be blank."]
    if len(name.strip()) > MAX_NAME_LENGTH:
        return [f"Must be at most {MAX_NAME_LENGTH} characters."]
    return []
