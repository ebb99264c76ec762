"""Where in the user's files a change was made."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from evaluation.blame.edits import RESULT, TEXTS, Edit
from evaluation.blame.sources import Place, Sources, files_under, words_of
from evaluation.casefiles import CaseFileError
from evaluation.common.errors import InvalidInput
from evaluation.common.sentences import sentences
from evaluation.suites.document import parse_override, read_keys
from evaluation.suites.keys import FILE_KEYS
from evaluation.suites.own_modules import own_modules, project_folders
from evaluation.suites.suite import Suite

MOST_PLACES = 10

_QUOTING = re.compile(r"(?i)^test_|[._](test|spec)\.\w+$|^(conftest|readme|changelog|changes)\.")

SourcesOf = Callable[[str], Sources]
"""Gives the files in which a field may be written."""


def suite_sources(suite: Suite, overrides: list[str]) -> SourcesOf:
    """Each field is in the file that the suite names for it, or else in the suite."""
    keys: dict[str, Any] = {}
    documents: list[Path] = []
    with suppress(CaseFileError, InvalidInput):
        keys, documents = read_keys(
            suite.path, dict(map(parse_override, overrides)), needs_model=False
        )

    @cache
    def sources_of(field: str) -> Sources:
        key = field.partition(".")[0]
        named = keys.get(FILE_KEYS.get(key, key))
        if key in (*FILE_KEYS, "tools", "outputSchema") and isinstance(named, str):
            return Sources([suite.path.parent / named])
        is_typed = any(f"{field}.".startswith(f"{o.partition('=')[0]}.") for o in overrides)
        return Sources() if is_typed else Sources(*([path] for path in documents))

    return sources_of


def application_sources(suite: Suite, *reports: Path | None) -> Sources:
    """First what the application imports, then the suite's folder, then the whole project."""
    folder, experiment = suite.path.parent, suite.experiment
    named = [
        (experiment.function or "").rpartition(":")[0],
        *(experiment.command or ()),
    ]
    entries = [folder / name for name in named if name.endswith((".py", ".js", ".mjs", ".ts"))]
    entries = [path.resolve() for path in entries if path.is_file()]
    imported = {each.resolve() for path in entries for each in own_modules(path, folder)}
    # A case's input is written in the suite's files, and is no part of the application.
    others = {path.resolve() for path in (*suite.files, *filter(None, reports))} - imported
    tops = {project_folders(each)[-1] for each in (folder.resolve(), *(e.parent for e in entries))}
    files = [path for top in sorted(tops) for path in files_under(top) if path not in others]
    # Tests and notes quote prompts, often in an old wording.
    files = [path for path in files if path in imported or not _QUOTING.search(path.name)]
    near = [folder.resolve(), *(path.parent for path in entries)]
    return Sources(
        (path for path in files if path in imported),
        (path for path in files if any(map(path.is_relative_to, near))),
        files,
    )


def placed(edit: Edit, sources: Sources) -> Edit:
    if edit.field in TEXTS:
        places = _of_sentence(edit, sources)
    elif edit.field.startswith(f"{RESULT}."):
        places = _of_tool(edit, sources)
    elif edit.field.startswith("tools."):
        places = _of_new_text(edit, sources) or _of_tool(edit, sources)
    else:
        places = _of_new_text(edit, sources) or _of_setting(edit, sources)
    return edit._replace(places=tuple(dict.fromkeys(places))[:MOST_PLACES])


def _of_sentence(edit: Edit, sources: Sources) -> list[Place]:
    """One that was removed, or that has no words, is placed at the sentence next to it."""
    if words_of(edit.after):
        return [found.first for found in sources.find(edit.after, edit.around)]
    previous, following = edit.around
    return [found.first for found in sources.find(following, (previous, ""))] or [
        found.last for found in sources.find(previous)
    ]


def _of_new_text(edit: Edit, sources: Sources) -> list[Place]:
    """The new sentences in a tool or a schema that both sides have, such as a description's."""
    if not (isinstance(edit.before, dict) and isinstance(edit.after, dict)):
        return []
    old = set(_sentences_in(edit.before))
    new = (s for s in _sentences_in(edit.after) if s not in old and " " in s)
    return [found.first for sentence in new for found in sources.find(sentence)]


def _sentences_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from map(str.strip, sentences(value))
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _sentences_in(inner)


def _of_tool(edit: Edit, sources: Sources) -> list[Place]:
    """What a tool returns is made by its function. What the model is told is beside its name."""
    if edit.after is None:
        return sources.lines_with(_given("(?i:tools)"), _given("name"))[:1]
    kind, _, tool = edit.field.partition(".")
    name = re.escape(tool) + r"(?![\w-])"
    patterns = [_given("name") + name, rf"\b(?:def|function|const|class) {name}"]
    return sources.lines_with(*(patterns[::-1] if kind == RESULT else patterns), rf"[\"']{name}")


def _of_setting(edit: Edit, sources: Sources) -> list[Place]:
    """A setting that was taken out has no line."""
    key = _given(f"(?i:{re.escape(edit.field.rpartition('.')[2])})")
    if edit.after is None:
        return []
    if isinstance(edit.after, dict | list):
        return sources.lines_with(key, r"^\{" if edit.field == "outputSchema" else key)
    value = re.escape(str(edit.after).removesuffix(".0")) + r"(?:\.0)?(?![\w.-])"
    quoted = [rf"[\"']{value}"] if isinstance(edit.after, str) else []
    return sources.lines_with(f"{key}(?i:{value})", *quoted, key)


def _given(key: str) -> str:
    """Matches where a key is given its value, in code, YAML or JSON."""
    return rf"\b{key}[\"']?\s*[:=]\s*[\"']?"
