"""When two JSON values are the same. Python's `==` will not do: it says that `True == 1`."""

import json
import unicodedata
from decimal import Decimal
from typing import Any


def nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def canonical(value: Any) -> str:
    """One spelling for all equal values, so that checks and digests agree on what is equal."""
    if isinstance(value, str):
        return json.dumps(nfc(value))
    if isinstance(value, dict):
        members = sorted(f"{canonical(key)}:{canonical(child)}" for key, child in value.items())
        return "{" + ",".join(members) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(canonical, value)) + "]"
    if isinstance(value, float) and value.is_integer():
        return str(int(Decimal(repr(value))))  # int(1e23) is not 10**23.
    return json.dumps(value)
