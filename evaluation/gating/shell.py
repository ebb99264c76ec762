"""Command lines for the user to paste."""

import shlex
from collections.abc import Iterable
from pathlib import Path


def command(*words: object) -> str:
    """An `evalreg` command line that can be pasted into a shell."""
    return shlex.join(["evalreg", *(f"./{w}" if _looks_like_a_flag(w) else str(w) for w in words)])


def set_flags(overrides: Iterable[str]) -> list[object]:
    """From KEY=VALUE as typed. Only a key's last value counts."""
    last = {typed.partition("=")[0]: typed for typed in overrides}
    return [word for typed in last.values() for word in ("--set", typed)]


def _looks_like_a_flag(word: object) -> bool:
    return isinstance(word, Path) and str(word).startswith("-")
