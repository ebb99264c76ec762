"""A check that takes its value from the case's reference."""

from collections.abc import Mapping
from typing import Any

from evaluation.common.values import MISSING, Path

REFERENCE = "reference"


def names_reference(path: Any) -> bool:
    return isinstance(path, str) and Path.is_valid(path) and Path(path).steps[0] == REFERENCE


def referred(path: str, case: Mapping[str, Any]) -> Any:
    """What a case's fields hold at a path that starts with `reference`, or MISSING."""
    found = Path(path).find({REFERENCE: case.get(REFERENCE) or None})
    return MISSING if found is None or found == "" else found
