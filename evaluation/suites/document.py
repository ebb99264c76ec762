"""A suite's keys: those of the files that it extends, then its own, then any overrides."""

import os
import shlex
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from evaluation.casefiles import CaseFileError, Problem, load_document
from evaluation.checks import Python
from evaluation.common.errors import InvalidInput, suggest
from evaluation.common.jsontext import dumps
from evaluation.common.specs import Faults, field_faults, fields_of
from evaluation.common.text import clean_text, clip
from evaluation.common.values import as_text
from evaluation.experiments.settings import Settings
from evaluation.suites.keys import FILE_KEYS, KEYS, key_faults, takes_text
from providers import without_secrets

Keys = dict[str, Any]

_PATHS = (*FILE_KEYS.values(), "cases", "tools", "outputSchema")
# A list that replaced the shared one would drop a check with no word.
_ADDED_UP = ("checks", "thresholds")
_PROMPTS = {"promptFile", "promptText"}
_UNDER_VERSION = {*FILE_KEYS, *FILE_KEYS.values(), "systemFrom"}


def read_keys(
    path: Path, overrides: Mapping[str, Any], *, needs_model: bool
) -> tuple[Keys, list[Path]]:
    """Gives the keys and their files. An override's key may be dotted, as runConfig.seed is."""
    files = [path]
    keys = _with_shared(path, files)
    for key, value in overrides.items():
        first, *inner = key.split(".")
        if first in _UNDER_VERSION and "version" not in overrides:
            keys.pop("version", None)  # it is the label of the suite's own prompt
        keys = _without_other_prompt(keys, {first}) | {first: _set(keys.get(first), inner, value)}
    given = _given(_labels_as_text(keys))
    _refuse(path, key_faults(given, needs_model=needs_model))
    return given, files


def folder_of_cases(documents: list[Path], overrides: Mapping[str, Any]) -> Path:
    """The folder of the file that has a suite's inline cases, which the suite may extend."""
    listing = (
        each for each in documents[:-1] if "cases" in overrides or "cases" in _document(each)
    )
    return next(listing, documents[-1]).parent


def parse_override(text: str) -> tuple[str, Any]:
    """Reads KEY=VALUE. The value is read as YAML, unless the key takes text."""
    key, equals, value = text.partition("=")
    first, last = key.split(".")[0], key.split(".")[-1]
    if not equals:
        raise InvalidInput({"--set": [f"Write KEY=VALUE, not '{clip(text)}'."]})
    if first not in KEYS or first == "extends":
        raise InvalidInput({"--set": [f"Cannot set '{clip(first)}'.{suggest(first, KEYS)}"]})
    if takes_text(last) or not value:
        return key, value or None
    return key, load_document(value.encode(errors="surrogateescape"), filename=f"--set {key}")


def typed_override(key: str, value: Any) -> str:
    """Writes the text that `parse_override` reads as this key and value."""
    bare = f"{key}={'' if value is None else as_text(value)}"
    with suppress(CaseFileError):
        if not isinstance(value, str) or not value or parse_override(bare)[1] == value:
            return bare
    return f"{key}={dumps(value)}"


def without_keys(overrides: Iterable[str], *keys: str) -> list[str]:
    """Keeps the overrides that set none of `keys`, nor anything inside one."""
    return [typed for typed in overrides if typed.partition("=")[0].split(".")[0] not in keys]


def recorded_overrides(overrides: Mapping[str, Any]) -> list[str]:
    """Writes overrides as KEY=VALUE for a report, which holds no secret and no case's input."""

    def masked(place: list[str], value: Any) -> Any:
        """A secret is known by its key, which may be any part of a dotted one."""
        for part in place if place[0] in fields_of(Settings) else ():
            value = without_secrets({part: value})[part]
        return value

    return [
        "cases=INLINE_CASES"  # a command that holds this fails, and does not run other cases
        if key == "cases" and isinstance(value, list)
        else clean_text(typed_override(key, masked(key.split("."), value)))
        for key, value in overrides.items()
    ]


def suite_error(path: Path, faults: Faults) -> CaseFileError:
    problems = [Problem(None, key or None, fault) for key in faults for fault in faults[key]]
    return CaseFileError(str(path), problems, "line")


def _with_shared(path: Path, files: list[Path]) -> Keys:
    keys = _labels_as_text(_document(path))
    if len(files) > 1 or keys.get("extends") is not None:
        # Now it is known whose fault it is. An object may be completed by another file.
        whole = {
            k: v
            for k, v in keys.items()
            if not (k in KEYS and isinstance(v, dict) and KEYS[k].inner)
        }
        _refuse(path, field_faults(KEYS, whole))
    if not (name := keys.pop("extends", None)):
        return keys
    shared_path = path.parent / name
    if shared_path.resolve() in map(Path.resolve, files):
        _refuse(path, {"extends": [f"{shared_path} leads back to this file."]})
    files.append(shared_path)
    try:
        shared = _with_shared(shared_path, files)
    except OSError as error:
        _refuse(path, {"extends": [f"Cannot read {shared_path}: {error.strerror}."]})
    shared.pop("name", None)
    if keys.keys() & _PROMPTS:
        shared.pop("version", None)
    shared = _without_other_prompt(_seen_from(os.path.dirname(name), shared), keys.keys())
    return shared | {key: _merged(key, shared.get(key), value) for key, value in keys.items()}


def _document(path: Path) -> Keys:
    document = load_document(path.read_bytes(), filename=str(path))
    if not isinstance(document, dict):
        _refuse(path, {"": ["A suite is a mapping of keys. `evalreg init` writes one."]})
    if len(document.keys() & {"prompts", "providers", "targets", "tests"}) > 1:
        convert = f"evalreg init evals --from {shlex.quote(str(path))}"
        fault = f"`{convert}` makes suites of this file, which is a configuration of promptfoo."
        _refuse(path, {"": [fault]})
    return document


def _labels_as_text(keys: Keys) -> Keys:
    """`version: 2` is plainly a label. `1.10` is not accepted, since it has lost a digit."""
    return {k: str(v) if type(v) is int and takes_text(k) else v for k, v in keys.items()}


def _given(keys: Keys) -> Keys:
    return {key: value for key, value in keys.items() if value is not None or key not in KEYS}


def _refuse(path: Path, faults: Faults) -> None:
    if faults:
        raise suite_error(path, faults)


def _without_other_prompt(keys: Keys, given: Any) -> Keys:
    """A text replaces the file that gave it before, and a file replaces the text."""
    replaced = {key for pair in FILE_KEYS.items() if given & {*pair} for key in pair}
    return {key: value for key, value in keys.items() if key not in replaced}


def _merged(key: str, shared: Any, own: Any) -> Any:
    if key in _ADDED_UP:
        return [*(shared or ()), *(own or ())]
    both = isinstance(shared, dict) and isinstance(own, dict) and key != "outputSchema"
    return shared | own if both else own


def _set(old: Any, place: list[str], value: Any) -> Any:
    if not place:
        return value
    old = old if isinstance(old, dict) else {}
    return old | {place[0]: _set(old.get(place[0]), place[1:], value)}


def _seen_from(folder: str, shared: Keys) -> Keys:
    """Makes a shared file's paths, which start from its own `folder`, relative to the suite."""

    def function(name: str) -> str:
        return os.path.join(folder, name) if ".py:" in name else name

    moved = {k: os.path.join(folder, shared[k]) for k in _PATHS if isinstance(shared.get(k), str)}
    if shared.get("function"):
        moved["function"] = function(shared["function"])
    if os.path.dirname(python := shared.get("python") or "") and not python.startswith("~"):
        moved["python"] = os.path.join(folder, python)
    checks = [
        spec | {"function": function(spec["function"])} if spec["type"] == Python.type else spec
        for spec in shared.get("checks") or ()
    ]
    return shared | moved | {"checks": checks}
