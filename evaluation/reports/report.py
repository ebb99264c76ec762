"""A report: one run of a suite, or one batch. A baseline is an approved report."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evaluation.comparison.results import Results
from evaluation.experiments.experiment import Experiment

NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._-]{0,99}")
NAME_RULE = "Use 1 to 100 letters, digits, '.', '_' and '-', not starting with '.' or '-'."


class ReportError(ValueError):
    """A report that cannot be read or trusted. The message names the file and the fix."""


@dataclass(frozen=True)
class Report:
    name: str
    tool_version: str
    experiment: Experiment
    """It has the prompt's text, so that the answers can be rescored after the prompt moved on."""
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
    """The checksum of that file."""
    origin: dict[str, Any] = field(default_factory=dict, compare=False)
    """See `reports.origin`."""
