"""The line of a report that says why its command failed, so that a later push can tell a registry.

The line is outside the checksum and is left out of a baseline, so it changes none.
"""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from evaluation.common.files import read_lines, replace_files
from evaluation.comparison.ruling import Ruling

_START = b'  "verdict": {'


def note_verdict(report: Path, ruling: Ruling) -> None:
    if ruling.exit_code:
        lines = read_lines(report)
        line = f'  "verdict": {json.dumps(ruling.as_said())},\n'.encode()
        replace_files({report: chain([next(lines), line], lines)})


def without_verdict(report: Path) -> Iterator[bytes]:
    """A report that was reformatted keeps its verdict, which does no harm."""
    lines = read_lines(report)
    return (each for each in lines if not (each.startswith(_START) and each.endswith(b"]},\n")))
