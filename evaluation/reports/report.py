"""A report: one run of a suite, or one batch. A baseline is an approved report."""

import os
import re
import secrets
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from evaluation.cases.attached import repository_of
from evaluation.common.sequences import chunks
from evaluation.common.text import clean_text
from evaluation.comparison.results import Results
from evaluation.experiments.experiment import Experiment
from evaluation.reports.branch import branch_of
from evaluation.reports.repository import address_in_ci, web_address

NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._-]{0,99}")
NAME_RULE = "Use 1 to 100 letters, digits, '.', '_' and '-', not starting with '.' or '-'."

Origin = dict[str, Any]
"""Where a run came from. Any key may be missing, and none is in the answers file.

    run          a random id, by which a registry knows a run that it already has
    startedAt    in UTC
    commit, branch, uncommitted    what git says, if the suite is in a repository
    committedAt  that commit's time, in seconds since 1970
    repository   that repository's web address, from CI's variables or its remote
    folder       the suite's folder in that repository
    overrides    each key that `--set` replaced, as KEY=VALUE
    baseline     the checksum of the baseline that it was compared with, or null for none
    baselineFile the path of that baseline from the suite's folder, if `--baseline` named it
    continues    the id of the run whose answers it resumed or rescored
    regressed    a mark for each case that had regressed in the report whose answers it reused
    gate, alpha, allowNewCases     how it was compared
    target       true if a test's function gave the answers, which no command can call
    purpose      `refresh` or `matrix`, for a run that is no candidate for the gate
"""

# A suite may name thousands of images, and Windows limits a command to 32,767 characters.
_PATHS_A_COMMAND = 200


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
    origin: Origin = field(default_factory=dict, compare=False)
    command_said: dict[str, Any] | None = field(default=None, compare=False)
    """The verdict of its command, if that failed the run. Only `note_verdict` writes it."""


def new_origin(files: Sequence[Path], overrides: Sequence[str]) -> Origin:
    """Describes a run that starts now. The first of its `files` is the suite."""
    origin: Origin = {
        "run": secrets.token_hex(16),
        "startedAt": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        **({"overrides": list(overrides)} if overrides else {}),
    }
    folder = files[0].parent
    said = git(folder, "rev-parse", "HEAD", "--abbrev-ref", "HEAD", "--show-prefix")
    if said is None:
        return origin
    commit, branch, prefix = said.decode(errors="replace").split("\n")[:3]
    branch, changes = branch_of(commit, branch), uncommitted(files)
    known = {"commit": commit, "branch": clean_text(branch), "uncommitted": bool(changes)}
    known["repository"] = address_in_ci(commit) or _address_of_remote(folder)
    known["committedAt"] = _time_of_commit(folder)
    return origin | {key: value for key, value in known.items() if value} | {"folder": prefix}


def _time_of_commit(folder: Path) -> int | None:
    found = re.search(rb"^committer .* (\d+) ", git(folder, "cat-file", "-p", "HEAD") or b"", re.M)
    return int(found[1]) if found else None


def _address_of_remote(folder: Path) -> str | None:
    said = git(folder, "ls-remote", "--get-url")  # This only reads the configuration.
    return web_address((said or b"").decode(errors="replace"))


def uncommitted(files: Sequence[Path]) -> list[Path]:
    """The files that are new or changed, each by the repository that it is in."""
    real = {file: file.resolve() for file in files}
    by_repository, changed = defaultdict(list), set[Path]()
    for path in real.values():
        if top := repository_of(path.parent):
            by_repository[top].append(path.relative_to(top))
    for top, paths in by_repository.items():
        for some in chunks(paths, _PATHS_A_COMMAND):
            said = git(top, "status", "--porcelain", "-z", "-uall", "--no-renames", "--", *some)
            changed.update(top / os.fsdecode(line[3:]) for line in (said or b"").split(b"\0"))
    return [file for file, path in real.items() if path in changed]


def overrides_of(report: Report) -> list[str]:
    return [*map(str, report.origin.get("overrides", ()))]


def run_id(report: Report) -> str:
    """A report that has no id, as from an earlier release, is known by its content."""
    return str(report.origin.get("run") or report.checksum)


def git(folder: Path, *arguments: object) -> bytes | None:
    """Runs git in a folder. Returns its output, or None if it fails or is not installed."""
    line = ["git", "--literal-pathspecs", "--no-optional-locks", *map(str, arguments)]
    try:
        done = subprocess.run(line, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    except (OSError, ValueError):
        return None
    return None if done.returncode else done.stdout
