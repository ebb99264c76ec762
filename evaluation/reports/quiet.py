"""The answers file of a new baseline, with as few changed lines as the truth allows."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evaluation.common import jsontext
from evaluation.common.files import read_lines

# These keys differ from one call to the next for the same answer, and decide nothing.
_OF_THE_CALL = ("latencyMs", "inputTokens", "outputTokens", "cachedInputTokens")
_OF_THE_JUDGE = ("judgeInputTokens", "judgeOutputTokens", "judgeCachedInputTokens")
_JUDGES_WORDS = ("judgeReason", "reason", "detail", "actual")


def quiet_lines(new: Path, old: Path) -> Iterator[bytes]:
    """Gives the lines of `new`, but keeps each line of `old` with the same answer and result."""
    if not old.is_file():
        yield from read_lines(new)
        return
    with old.open("rb") as stream:
        offsets, offset = {}, 0
        for line in stream:
            offsets[_essence(line)] = offset
            offset += len(line)
        for line in read_lines(new):
            # A line that was stored without its steps cannot differ in them.
            essences = (_essence(line, with_steps=each) for each in (True, False))
            found = next((offsets[each] for each in essences if each and each in offsets), None)
            if found is None:
                yield line
            else:
                stream.seek(found)
                yield stream.readline().rstrip(b"\r\n") + b"\n"


def _essence(line: bytes, *, with_steps: bool = True) -> bytes | None:
    """Digests what matters in a line. A line that is no answer, as in a conflict, gives None."""
    try:
        run = _without(jsontext.loads(line.decode()), _OF_THE_CALL)
        if (steps := run.pop("steps", None)) and with_steps:
            run["steps"] = [_without(step, _OF_THE_CALL) for step in steps]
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
