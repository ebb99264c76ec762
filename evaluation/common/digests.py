"""Digests of JSON values. Baselines hold them, so they must never change."""

import hashlib
import json
from typing import Any

_COMPACT = json.JSONEncoder(separators=(",", ":"))


def digest(value: Any) -> str:
    """SHA-256 of the value as compact JSON. Key order counts."""
    return hashlib.sha256(_COMPACT.encode(value).encode()).hexdigest()


def short_digest(value: Any) -> str:
    """Cuts the digest to the length that reports, answers files and the tables hold."""
    return digest(value)[:16]
