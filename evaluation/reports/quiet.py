"""The answers file of a new baseline, with as few changed lines as the truth allows."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evaluation.common import jsontext
from evaluation.common.files import read_lines

# They differ from one call to the next for the very same answer, and decide nothing.
_OF_THE_CALL = ("latencyMs", "inputTokens", "outputTokens", "cachedInputTokens")
_OF_THE_JUDGE = ("judgeInputTokens", "judgeOutputTokens", "judgeCachedInputTokens")
_JUDGES_WORDS = ("judgeReason", "reason", "detail", "actual")


def quiet_lines(new: Path, old: Path) -> Iterator[bytes]:
    """The lines of `new`, each replaced by the line of `old` with the same answer and result."""
    if not old.is_file():
        yield from read_lines(new)
        return
    with old.open("rb") as stream:
        offsets, offset = {}, 0
        for line in stream:
            offsets[_essence(line)] = offset
            offset += len(line)
        offsets.pop(None, None)
        for line in read_lines(new):
            if (found := offsets.get(_essence(line))) is None:
                yield line
            else:
                stream.seek(found)
                yield stream.readline().rstrip(b"\r\n") + b"\n"


def _essence(line: bytes) -> bytes | None:
    """None for a line that is no answer, such as the marker of a merge conflict."""
    try:
        run = _without(jsontext.loads(line.decode()), _OF_THE_CALL)
        if any("judgeReason" in check for check in run["checkResults"]):
            del run["failureReasons"]
        run["checkResults"] = [
            _without(check, _OF_THE_JUDGE + _JUDGES_WORDS) if "judgeReason" in check else check
            for check in run["checkResults"]
        ]
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    return hashlib.sha256(ascii(run).encode()).digest()


def _without(fields: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key not in keys}
