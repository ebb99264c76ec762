"""Choosing what to run: the suites in a folder, and some of a suite's cases."""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from evaluation.casefiles import CaseFileError, load_document, matching_files
from evaluation.cases.case import name_key
from evaluation.common.specs import fields_of
from evaluation.comparison.results import PASSED, CaseResult
from evaluation.experiments.settings import Settings
from evaluation.reports.report_files import is_report, latest_candidate
from evaluation.suites.keys import FILE_KEYS
from evaluation.suites.suite import Suite

_SUFFIXES = (".yaml", ".yml", ".json")
_SKIPPED = ("node_modules", "site-packages", "__pycache__")
_NAMING_KEYS = ("extends", "cases", "tools", "outputSchema", *FILE_KEYS.values())
_SETTINGS = {*fields_of(Settings), "promptFile", "promptText", "systemPromptFile", "extends"}


@dataclass(frozen=True)
class Filter:
    """A case must meet one value of each kind that is given."""

    only: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    failed: bool = False
    limit: int | None = None

    def __bool__(self) -> bool:
        return self != Filter()

    def flags(self) -> list[object]:
        flags: list[object] = [word for pattern in self.only for word in ("--only", pattern)]
        flags += [word for tag in self.tags for word in ("--tag", tag)]
        if self.failed:
            flags.append("--failed")
        if self.limit:
            flags += ["--limit", self.limit]
        return flags

    def apply(self, suite: Suite) -> Suite | None:
        """Narrows a suite, or gives None if no case is left. Its thresholds are dropped."""
        if not self:
            return suite
        whole = suite.pending.cases
        cases = list(whole)
        if self.only:
            named = {name for pattern in self.only for name in _named(pattern, suite)}
            cases = [case for case in cases if case.name in named]
        if self.tags:
            cases = [case for case in cases if set(self.tags) & set(case.groups.tags)]
        if self.failed:
            failed = _failed_last(suite)
            cases = [case for case in cases if case.name in failed]
        if not (names := {case.name for case in cases[: self.limit]}):
            return None
        unlimited = suite.experiment.replace(thresholds=None)
        return replace(suite.only(names), partial_of=len(whole), experiment=unlimited)

    def unmatched(self, suites: list[Suite]) -> list[str]:
        """The patterns and tags that fit no case at all, as a misspelt one would."""
        tags = {tag for suite in suites for case in suite.pending.cases for tag in case.groups.tags}
        return [
            *(f"--only {p}" for p in self.only if not any(_named(p, suite) for suite in suites)),
            *(f"--tag {tag}" for tag in self.tags if tag not in tags),
        ]


def suites_in(folder: Path) -> list[Path]:
    """A file that cannot be read counts as a suite, unless another one names it."""
    files = [file for file in _files(folder) if not (_is_baseline(file) or is_report(file))]
    named: set[Path] = set()
    found: dict[Path, Any] = {}
    # A large case file is then named by its suite before it would be read.
    for file in sorted(files, key=lambda file: file.lstat().st_size):
        if file.resolve() in named and file.lstat().st_size > 100_000:
            continue
        try:
            document = load_document(file.read_bytes(), filename=str(file))
        except (CaseFileError, OSError):
            found[file] = {}
        else:
            if isinstance(document, dict) and _is_suite(document):
                found[file] = document
            named.update(_named_by(file, document))
    return sorted(file for file in found if "name" in found[file] or file.resolve() not in named)


def unclaimed_baselines(folder: Path, suites: Sequence[Suite]) -> list[Path]:
    claimed = {suite.baseline_path.resolve() for suite in suites}
    baselines = filter(_is_baseline, _files(folder))
    return sorted(path for path in baselines if path.resolve() not in claimed)


def _is_baseline(file: Path) -> bool:
    return file.parent.name == "baselines" and file.suffix == ".json"


def _files(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # through a link
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name not in _SKIPPED and name[0] != ".")
        visible = (name for name in names if name[0] != ".")
        yield from (Path(parent, name) for name in visible if name.lower().endswith(_SUFFIXES))


def _is_suite(document: dict[str, Any]) -> bool:
    """A suite has any two of a name, cases and settings, so that lacking one is an error."""
    if "checksum" in document:  # a report
        return False
    return ("name" in document) + ("cases" in document) + bool(document.keys() & _SETTINGS) > 1


def _named_by(file: Path, document: Any) -> Iterator[Path]:
    for key in _NAMING_KEYS if isinstance(document, dict) else ():
        with suppress(OSError, ValueError):
            if isinstance(name := document.get(key), str):
                yield from map(Path.resolve, matching_files(file.parent, name))


def _named(pattern: str, suite: Suite) -> list[str]:
    """The case of that very name, or else those that the pattern fits or is a part of."""
    key = name_key(pattern)
    names = {name_key(case.name): case.name for case in suite.pending.cases}
    if key in names:
        return [names[key]]
    wild = key if glob.has_magic(key) else f"*{key}*"
    return [name for each, name in names.items() if key and fnmatchcase(each, wild)]


def _failed_last(suite: Suite) -> set[str]:
    latest = latest_candidate(suite.path.parent, suite.name)
    cases = latest.results.cases if latest else ()
    return {case.name for case in cases if _did_not_pass(case)}


def _did_not_pass(case: CaseResult) -> bool:
    return any(run.status != PASSED for run in (case.run(0), *case.later))
