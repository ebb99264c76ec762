"""The mark that stands for a real tool's result in a file that is committed."""

import re
from collections.abc import Iterable
from typing import Any

from evaluation.common.digests import short_digest

MARK = re.compile(r"\[withheld [0-9a-f]{16}\]")


def is_withheld(value: Any) -> bool:
    return isinstance(value, str) and MARK.fullmatch(value) is not None


def withheld(value: Any) -> str:
    """Two results have the same mark only if they are the same, and a mark is its own mark."""
    return value if is_withheld(value) else f"[withheld {short_digest(value)}]"


def withheld_transcript(turns: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    return [
        turn | {"content": withheld(turn["content"])} if turn.get("role") == "tool" else turn
        for turn in turns
    ]
