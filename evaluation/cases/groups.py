"""The groups that a case counts in: its tags, and its checks' metrics, labels and fields."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from evaluation.checks import Check
from evaluation.checks.result import OTHER_FIELDS

MAX_TAG_LENGTH = 80


class Groups(NamedTuple):
    tags: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    labels: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """For each name under which checks count labels, all those that they expect."""
    fields: tuple[tuple[str, str, int], ...] = ()
    """For each field of a `records` check: the check's name, its own, and how many have it."""

    @classmethod
    def of(cls, tags: Iterable[str], checks: Iterable[Check]) -> "Groups":
        metrics, labels = set[str](), dict[str, tuple[str, ...]]()
        fields: list[tuple[str, str, int]] = []
        for check in checks:
            metrics.update(check.metrics)
            if check.fields is not None:
                fields += [(check.group, *each) for each in check.fields or [(OTHER_FIELDS, 0)]]
            if check.labels is not None:
                labels[check.group] = (*labels.get(check.group, ()), *check.labels)
        named = {tag.strip() for tag in tags}
        counted = tuple(sorted(labels.items())), tuple(sorted(fields))
        return _shared(tuple(sorted(named)), tuple(sorted(metrics)), *counted)

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any] | None) -> "Groups":
        if not fields:
            return NO_GROUPS
        labels = tuple((name, tuple(each)) for name, each in fields.get("labels", {}).items())
        tags, metrics = tuple(fields.get("tags", ())), tuple(fields.get("metrics", ()))
        counts = tuple((str(a), str(b), int(count)) for a, b, count in fields.get("fields", ()))
        return _shared(tags, metrics, labels, counts)

    @property
    def counted(self) -> set[str]:
        """The names under which its checks report precision and recall."""
        return {each[0] for each in self.labels} | {each[0] for each in self.fields}

    def as_fields(self) -> dict[str, Any]:
        labels = {name: list(each) for name, each in self.labels}
        fields: dict[str, Any] = {"tags": list(self.tags), "metrics": list(self.metrics)}
        fields["labels"] = labels
        fields["fields"] = [list(each) for each in self.fields]
        return {name: value for name, value in fields.items() if value}


NO_GROUPS = Groups()
# Most cases of a suite are in the same groups, so equal ones share one object.
_shared = lru_cache(maxsize=4096)(Groups)


def tag_faults(tags: list[str]) -> list[str]:
    return [
        f"Tag {number} must be 1 to {MAX_TAG_LENGTH} characters with no comma, semicolon or |. "
        "Put each tag on its own line, or end the column's name with :list(,)."
        for number, tag in enumerate(tags, 1)
        # Read as one tag, "safety, refunds" would escape the threshold on either.
        if not 0 < len(tag.strip()) <= MAX_TAG_LENGTH or re.search(r"[,;|\n]", tag)
    ]
