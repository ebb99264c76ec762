"""The files that a configuration names with file://. None is ever run."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from evaluation.casefiles import decode_text, load_document, matching_files
from evaluation.casefiles.problems import quote
from evaluation.suites.promptfoo.losses import Unsupported

SCHEME = "file://"
DOCUMENTS = (".json", ".yaml", ".yml")


def names_a_file(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(SCHEME)


def files_of(reference: str, folder: Path, suffixes: Collection[str] | None = None) -> list[Path]:
    """One file, or all that match a pattern."""
    name = reference.removeprefix(SCHEME)
    if "://" in name or "{{" in name:
        raise Unsupported("Only a local file with a plain path is read.")
    paths = matching_files(folder, name)
    for path in paths:
        if suffixes is not None and path.suffix.lower() not in suffixes:
            kinds = ", ".join(suffixes)
            raise Unsupported(f"{quote(path.name)} is none of {kinds}, and no code is converted.")
    return paths


def text_of(path: Path) -> str:
    return decode_text(path.read_bytes(), filename=str(path))


def document_of(path: Path) -> Any:
    return load_document(path.read_bytes(), filename=str(path))


def loaded(value: Any, folder: Path) -> Any:
    """What the file holds if the value names one, or else the value."""
    if not names_a_file(value):
        return value
    path, *others = files_of(value, folder, (*DOCUMENTS, ".txt"))
    if others:
        raise Unsupported(f"{quote(value)} matches several files, where one is needed.")
    return document_of(path) if path.suffix.lower() in DOCUMENTS else text_of(path).strip()
