"""What a case is counted under, beside the overall pass rate."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from evaluation.checks import Check

MAX_TAG_LENGTH = 80


class Groups(NamedTuple):
    tags: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    labels: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """For each check that has labels: its name, and those that it expects."""

    @classmethod
    def of(cls, tags: Iterable[str], checks: Iterable[Check]) -> "Groups":
        metrics, labels = set[str](), dict[str, tuple[str, ...]]()
        for check in checks:
            metrics.update(check.metrics)
            if check.labels is not None:
                labels.setdefault(check.group, check.labels)
        named = {tag.strip() for tag in tags}
        return _shared(tuple(sorted(named)), tuple(sorted(metrics)), tuple(sorted(labels.items())))

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any] | None) -> "Groups":
        if not fields:
            return NO_GROUPS
        labels = tuple((name, tuple(each)) for name, each in fields.get("labels", {}).items())
        return _shared(tuple(fields.get("tags", ())), tuple(fields.get("metrics", ())), labels)

    def as_fields(self) -> dict[str, Any]:
        labels = {name: list(each) for name, each in self.labels}
        fields = {"tags": list(self.tags), "metrics": list(self.metrics), "labels": labels}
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
