"""Finding the suites in a folder, and the baselines there that none of them claims."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from evaluation.casefiles import CaseFileError, load_document, matching_files
from evaluation.common.specs import fields_of
from evaluation.experiments.validation import Settings
from evaluation.suites.suite import Suite

_SUFFIXES = (".yaml", ".yml", ".json")
_SKIPPED = ("reports", "node_modules", "site-packages", "__pycache__")
_NAMING_KEYS = ("extends", "cases", "tools", "outputSchema", "promptFile")
_SETTINGS = {*fields_of(Settings), "promptFile", "promptText", "extends"}


def suites_in(folder: Path) -> list[Path]:
    """A file that cannot be read counts as a suite, unless another one names it."""
    files = [file for file in _files(folder) if file.parent.name != "baselines"]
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
    baselines = (f for f in _files(folder) if f.parent.name == "baselines" and f.suffix == ".json")
    return sorted(path for path in baselines if path.resolve() not in claimed)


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
    """Any two of a name, cases and settings, so that a suite which lacks the third is an error."""
    if "checksum" in document:  # a report
        return False
    return ("name" in document) + ("cases" in document) + bool(document.keys() & _SETTINGS) > 1


def _named_by(file: Path, document: Any) -> Iterator[Path]:
    for key in _NAMING_KEYS if isinstance(document, dict) else ():
        with suppress(OSError, ValueError):
            if isinstance(name := document.get(key), str):
                yield from map(Path.resolve, matching_files(file.parent, name))
