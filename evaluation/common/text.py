"""Other people's text, made safe to store, to quote and to print."""

import re

UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def clean_text(text: str) -> str:
    """Replace NUL, which PostgreSQL refuses, and lone surrogates, which UTF-8 cannot encode."""
    if text.isascii():  # which is known without reading the text
        return text.replace("\x00", "\ufffd")
    return UNSTORABLE.sub("\ufffd", text)


def clip(text: str, limit: int = 80) -> str:
    """Someone else's text, made short and safe enough to quote in a message."""
    return clean_text(text if len(text) <= limit else text[: limit - 1] + "…")


def printable(text: str) -> str:
    """Spells out line ends and control characters, so that text cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
