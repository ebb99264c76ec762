"""What a stored case holds that a file has no column for."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from evaluation.casefiles.columns import EXPECTED_ANSWER, PREFIXES, Column
from evaluation.casefiles.expected_answers import ANSWER_CHECKS
from evaluation.cases.case import Case
from evaluation.common.values import nfc

_CRITICAL_FIELDS = "criticalExpectedFields"


class Lacking(NamedTuple):
    column: Column
    value: Any
    critical: bool


def lacking(stored: Case, columns: Collection[tuple[str, str | None]]) -> Iterator[Lacking]:
    """`columns` are the file's, each as a field and the key in it."""
    for field, value in stored.all_fields().items():
        if field == "name" or not value or (field, None) in columns:
            continue
        if field in (*PREFIXES, "scoringRules"):
            critical = stored.rules.critical_expected_fields if field == "expectedOutput" else ()
            for key, item in value.items():
                if (field, key) not in columns:
                    is_critical = (
                        field == "scoringRules" and key.startswith("critical") and bool(item)
                    )
                    yield Lacking(Column(field, "json", key), item, is_critical or key in critical)
        elif field == "checks":
            replaced = ANSWER_CHECKS if (EXPECTED_ANSWER, None) in columns else ()
            if specs := [spec for spec in value if spec not in replaced]:
                yield Lacking(Column(field, "json"), specs, any(s.get("critical") for s in specs))
        else:
            yield Lacking(Column(field, "json"), value, False)


def completed(case: Case, stored: Case, kept: Collection[Lacking]) -> Case:
    """The file's case with what it lacks, in the stored order. Raises InvalidInput."""
    fields, old = case.all_fields(), stored.all_fields()
    for column, value, _ in kept:
        given = fields[column.field]
        if column.key is not None:
            fields[column.field] = (given or {}) | {column.key: value}
        elif column.field == "checks":
            fields["checks"] = _all_checks(given or [], value, old["checks"])
        else:
            fields[column.field] = value
    for field in {column.field for column, *_ in kept if column.key is not None}:
        fields[field] = {key: None for key in old[field] if key in fields[field]} | fields[field]
    if any(column.key == _CRITICAL_FIELDS for column, *_ in kept):
        # A blank cell removes an expected field, and with it the rule about that field.
        expected, rules = set(map(nfc, fields["expectedOutput"] or ())), fields["scoringRules"]
        rules[_CRITICAL_FIELDS] = [key for key in rules[_CRITICAL_FIELDS] if nfc(key) in expected]
    return Case.from_fields(fields, may_name_code=True)


def _all_checks(given: list[Any], kept: list[Any], stored: list[Any]) -> list[Any]:
    """A kept check may be the file's own with more options, such as `critical`."""
    new = [spec for spec in given if not any(each | spec == each for each in stored)]
    return [*(spec for spec in stored if spec in kept or spec in given), *new]
