"""Large texts inside JSON values, replaced by references so that each is stored once."""

import hashlib
from collections.abc import Callable
from typing import Any

LARGE = 1000
"""In characters."""
# No input can hold a NUL, so no text of a user's is mistaken for a reference.
_MARK = "\x00"


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def pack(value: Any, texts: dict[str, str]) -> Any:
    """The value with a reference in place of each large text, which is added to `texts`."""

    def reference(text: str) -> str:
        if len(text) < LARGE:
            return text
        texts[digest := text_digest(text)] = text
        return _MARK + digest

    return _map_texts(value, reference)


def unpack(value: Any, find: Callable[[str], str]) -> Any:
    """The value as it was before `pack`. `find` gives the text for a digest."""
    return _map_texts(value, lambda text: find(text[1:]) if text.startswith(_MARK) else text)


def _map_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: _map_texts(child, change) for key, child in value.items()}
    if isinstance(value, list):
        return [_map_texts(child, change) for child in value]
    return value
