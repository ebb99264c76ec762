"""Bringing a registry's cases into those of a file."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from evaluation.casefiles.caselist import CaseEntry
from evaluation.cases.case import DEFAULT_TASK_TYPE, Case, name_key
from evaluation.common.jsontext import dumps


@dataclass(frozen=True)
class Edits:
    """What people did to a registry's cases, by the names that those have now."""

    edited: Collection[str]
    added: Collection[str]
    """Those of the edited that no suite has run."""
    earlier: Mapping[str, Sequence[Case]]
    """What an edited case said before."""
    suite_checks: Sequence[dict[str, Any]]


@dataclass
class Merged:
    entries: list[CaseEntry] = field(default_factory=list)
    """In the file's order, with the new ones last."""
    added: list[str] = field(default_factory=list)
    changed: list[tuple[CaseEntry, CaseEntry]] = field(default_factory=list)
    conflicts: list[tuple[CaseEntry, CaseEntry]] = field(default_factory=list)
    """Changed on both sides, and left as the file has them."""
    only_in_file: list[str] = field(default_factory=list)
    not_taken: list[str] = field(default_factory=list)
    """Those that differ or are missing in the file, and that came from a suite."""


def merge(
    file: Sequence[CaseEntry], registry: Iterable[CaseEntry], edits: Edits, *, everything: bool
) -> Merged:
    """Takes people's edits, or `everything`, without the checks that a suite added."""
    merged, theirs = Merged(), {name_key(entry.case.name): entry for entry in registry}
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
    """New name keys by old ones. A later run may have stored the old name again, unedited."""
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
    """As text, since the order of an input's keys reaches the model, and 1 is not true."""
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
