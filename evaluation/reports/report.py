"""A report: one run of a suite, or one batch. A baseline is an approved report."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evaluation.comparison.results import Results

NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._-]{0,99}")
NAME_RULE = "Use 1 to 100 letters, digits, '.', '_' and '-', not starting with '.' or '-'."
DETECTED_VERSION = "detectedModelVersion"


class ReportError(ValueError):
    """A report that cannot be read or trusted. The message names the file and the fix."""


@dataclass(frozen=True)
class Report:
    name: str
    tool_version: str
    prompt_version: dict[str, Any]
    """`version` and `promptText`, so that the answers can be rescored after the prompt moved on."""
    model: dict[str, Any]
    """The settings that were given, under the API's field names."""
    results: Results
    answers_digest: str | None = None
    """Ties the answers file to this report. None while the run is still appending to it."""
    failure_reasons: list[str] = field(default_factory=list)
    """Why an unfinished run stopped."""
    suite_file: str | None = None
    """The file name of the suite that was run, if one was."""
    path: Path | None = field(default=None, compare=False)
    """The file that it was read from, beside which its answers may be."""
    checksum: str | None = field(default=None, compare=False)
    """Of that file."""
    origin: dict[str, Any] = field(default_factory=dict, compare=False)
    """See `reports.origin`."""
