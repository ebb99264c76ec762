"""Bringing a registry's cases into those of a file."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from evaluation.casefiles.caselist import CaseEntry
from evaluation.cases.case import DEFAULT_TASK_TYPE, name_key
from evaluation.common.jsontext import dumps


@dataclass
class Merged:
    entries: list[CaseEntry] = field(default_factory=list)
    """In the file's order, with the new ones last."""
    added: list[str] = field(default_factory=list)
    changed: list[tuple[CaseEntry, CaseEntry]] = field(default_factory=list)
    only_in_file: list[str] = field(default_factory=list)
    not_taken: list[str] = field(default_factory=list)
    """Those that differ or are missing in the file, and that were not among the wanted."""


def merge(
    file: Iterable[CaseEntry],
    registry: Iterable[CaseEntry],
    *,
    wanted: Collection[str] | None,
    suite_checks: Sequence[dict[str, Any]],
) -> Merged:
    """Takes the `wanted` cases, or all for None, without the checks that a suite added to them."""
    merged, theirs = Merged(), {name_key(entry.case.name): entry for entry in registry}
    for old in file:
        new = theirs.pop(name_key(old.case.name), None)
        new = new and _as_in_a_file(new, old, suite_checks)
        if new is None:
            merged.only_in_file.append(old.case.name)
        elif not any(changed_fields(old, new)):
            new = None
        elif wanted is None or new.case.name in wanted:
            merged.changed.append((old, new))
        else:
            merged.not_taken.append(old.case.name)
            new = None
        merged.entries.append(new or old)
    for new in theirs.values():
        if wanted is None or new.case.name in wanted:
            merged.added.append(new.case.name)
            merged.entries.append(_as_in_a_file(new, None, suite_checks))
        else:
            merged.not_taken.append(new.case.name)
    return merged


def changed_fields(old: CaseEntry, new: CaseEntry) -> Iterator[tuple[str, Any, Any]]:
    """As text, since the order of an input's keys reaches the model, and 1 is not true."""
    before, after = _fields(old), _fields(new)
    return ((k, before[k], after[k]) for k in before if dumps(before[k]) != dumps(after[k]))


def _fields(entry: CaseEntry) -> dict[str, Any]:
    fields = {key: value or None for key, value in entry.case.to_fields().items()}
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
        replace(new.case, custom_checks=checks or None),
        None if new.task_type == DEFAULT_TASK_TYPE else new.task_type,
        None if new.enabled else new.enabled,
    )
