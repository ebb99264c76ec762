"""Command lines for the user to paste."""

import shlex
from pathlib import Path


def command(*words: object) -> str:
    """An `evalreg` command line that can be pasted into a shell."""
    return shlex.join(["evalreg", *(f"./{w}" if _looks_like_a_flag(w) else str(w) for w in words)])


def _looks_like_a_flag(word: object) -> bool:
    return isinstance(word, Path) and str(word).startswith("-")
