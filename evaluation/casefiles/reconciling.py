"""Reconciling a file's cases with the registry's, in an import and in a pull."""

import dataclasses
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from evaluation.casefiles.columns import EXPECTED_ANSWER, PREFIXES, Column
from evaluation.casefiles.entries import CaseEntry
from evaluation.casefiles.expected_answers import ANSWER_CHECKS
from evaluation.casefiles.naming import readable_name
from evaluation.cases.case import DEFAULT_TASK_TYPE, Case, name_key
from evaluation.common.jsontext import dumps
from evaluation.common.values import nfc

_CRITICAL_FIELDS = "criticalExpectedFields"


class Lacking(NamedTuple):
    column: Column
    value: Any
    critical: bool


def lacking(stored: Case, columns: Collection[tuple[str, str | None]]) -> Iterator[Lacking]:
    """Yields what a stored case has and the file's `columns` (each a field and a key) lack."""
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


@dataclass(frozen=True)
class Edits:
    """What people did to a registry's cases, by the names that those have now."""

    edited: Collection[str]
    added: Collection[str]
    """The edited cases that no suite has run."""
    earlier: Mapping[str, Sequence[Case]]
    """What an edited case said before."""
    suite_checks: Sequence[dict[str, Any]]


@dataclass
class Merged:
    entries: list[CaseEntry] = dataclasses.field(default_factory=list)
    """The cases in the file's order, with the new ones last."""
    added: list[str] = dataclasses.field(default_factory=list)
    changed: list[tuple[CaseEntry, CaseEntry]] = dataclasses.field(default_factory=list)
    conflicts: list[tuple[CaseEntry, CaseEntry]] = dataclasses.field(default_factory=list)
    """The cases that changed on both sides. They are left as the file has them."""
    only_in_file: list[str] = dataclasses.field(default_factory=list)
    not_taken: list[str] = dataclasses.field(default_factory=list)
    """The cases that came from a suite, and that differ or are missing in the file."""


def merge(
    file: Sequence[CaseEntry], registry: Iterable[CaseEntry], edits: Edits, *, everything: bool
) -> Merged:
    """Takes people's edits, or `everything`, without the checks that a suite added."""
    theirs = {name_key(entry.case.name): entry for entry in registry}
    earlier = (case.name for cases in edits.earlier.values() for case in cases)
    imported = _imported_names(file, {*theirs, *map(name_key, earlier)})
    merged = _merge([_named(entry, imported) for entry in file], theirs, edits, everything)
    # The file keeps its names, by which baselines know its cases.
    own = {new: old for old, new in imported.items()}
    merged.entries = [_named(entry, own) for entry in merged.entries]
    return merged


def _imported_names(file: Sequence[CaseEntry], stored: Collection[str]) -> dict[str, str]:
    """Maps each generated name to the one with every letter, if an import has stored that."""
    ours = {name_key(entry.case.name) for entry in file}
    pairs = ((entry.case.name, readable_name(entry.case)) for entry in file)
    return {old: new for old, new in pairs if name_key(new) in stored and name_key(new) not in ours}


def _named(entry: CaseEntry, names: Mapping[str, str]) -> CaseEntry:
    name = names.get(entry.case.name)
    return replace(entry, case=entry.case.replace(name=name)) if name else entry


def _merge(
    file: Sequence[CaseEntry], theirs: dict[str, CaseEntry], edits: Edits, everything: bool
) -> Merged:
    merged = Merged()
    renamed = _renamed({name_key(entry.case.name) for entry in file}, edits)
    for old in file:
        key = name_key(old.case.name)
        found = theirs.pop(renamed.get(key, key), None)
        new = found and _as_in_a_file(found, old, edits.suite_checks)
        kept = old
        if new is None:
            merged.only_in_file.append(old.case.name)
        elif any(changed_fields(old, new)):
            edited = new.case.name in edits.edited
            if everything or (edited and _was_there(old, new.case, edits)):
                merged.changed.append((old, kept := new))
            elif edited:
                merged.conflicts.append((old, new))
            else:
                merged.not_taken.append(old.case.name)
        merged.entries.append(kept)
    for new in theirs.values():
        if everything or new.case.name in edits.added:
            merged.added.append(new.case.name)
            merged.entries.append(_as_in_a_file(new, None, edits.suite_checks))
        else:
            merged.not_taken.append(new.case.name)
    return merged


def _renamed(ours: set[str], edits: Edits) -> dict[str, str]:
    """Maps old name keys to new ones. A later run may have stored the old name again, unedited."""
    edited = {*map(name_key, edits.edited)}
    return {
        name_key(case.name): name_key(name)
        for name, cases in edits.earlier.items()
        for case in cases
        if name_key(name) not in ours and name_key(case.name) not in edited
    }


def _was_there(old: CaseEntry, now: Case, edits: Edits) -> bool:
    """Whether the registry has had the file's case, so that replacing it loses nothing."""
    versions = (replace(old, case=case) for case in (now, *edits.earlier.get(now.name, ())))
    return any(
        not any(changed_fields(old, _as_in_a_file(version, old, edits.suite_checks)))
        for version in versions
    )


def changed_fields(old: CaseEntry, new: CaseEntry) -> Iterator[tuple[str, Any, Any]]:
    """Compares as text, since the order of an input's keys reaches the model, and 1 is not true."""
    before, after = _fields(old), _fields(new)
    return ((k, before[k], after[k]) for k in before if dumps(before[k]) != dumps(after[k]))


def _fields(entry: CaseEntry) -> dict[str, Any]:
    fields = {key: value or None for key, value in entry.case.all_fields().items()}
    task_type = entry.task_type or DEFAULT_TASK_TYPE
    return fields | {"taskType": task_type, "enabled": entry.enabled is not False}


def _as_in_a_file(
    new: CaseEntry, old: CaseEntry | None, suite_checks: Sequence[dict[str, Any]]
) -> CaseEntry:
    """A check that the file gives the case is its own, even if a suite has it too."""
    own, checks = list((old and old.case.custom_checks) or ()), []
    for spec in new.case.custom_checks or ():
        if spec in own:
            own.remove(spec)
        elif spec in suite_checks:
            continue
        checks.append(spec)
    return CaseEntry(
        new.case.replace(custom_checks=checks or None),
        None if new.task_type == DEFAULT_TASK_TYPE else new.task_type,
        None if new.enabled else new.enabled,
    )
