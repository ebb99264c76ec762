"""Reading promptfoo's files and variables, and filling its templates."""

import itertools
import json
import math
import mimetypes
import re
from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

from evaluation.casefiles import decode_text, load_document, matching_files
from evaluation.casefiles.problems import quote
from evaluation.common.text import clip
from evaluation.common.values import MISSING, JsonPath, as_text
from evaluation.suites.promptfoo.losses import Unsupported

_SCHEME = "file://"
DOCUMENTS = (".json", ".yaml", ".yml")
_MAX_COMBINATIONS = 10_000
_NOT_READ_AS_TEXT = (".js", ".cjs", ".mjs", ".ts", ".cts", ".mts", ".py", ".pdf", ".webp")

_NAME = r"[^\W\d]\w*"
_MARKUP = re.compile(
    rf"\{{\{{ *(?P<path>{_NAME}(?:\.{_NAME}|\[[0-9]+\])*) *\}}\}}"
    r"|\{% *raw *%\}(?P<raw>(?s:.*?))\{% *endraw *%\}"
    r"|\{#[^#\n]*#\}"
    r"|(?P<other>\{[{%#][^}\n]*\}{0,2})"
)
_NOT_VARS = {
    "env": "evalreg fills in nothing from the environment.",
    "_conversation": "Write the earlier turns in the case's messages.",
}


def names_a_file(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(_SCHEME)


def files_of(reference: str, folder: Path, suffixes: Collection[str] | None = None) -> list[Path]:
    """One file, or all that match a pattern."""
    name = reference.removeprefix(_SCHEME)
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


def combinations(
    given: dict[str, Any], folder: Path, *, expand: bool
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields a label and the vars for each combination, since a list of texts makes many tests."""
    choices = {name: _choices(value, folder, expand) for name, value in given.items()}
    if math.prod(map(len, choices.values())) > _MAX_COMBINATIONS:
        raise Unsupported(f"Its lists make over {_MAX_COMBINATIONS:,} tests.")
    for values in itertools.product(*choices.values()):
        chosen = dict(zip(choices, values, strict=True))
        varying = (chosen[name] for name in chosen if len(choices[name]) > 1)
        label = ", ".join(clip(v.name if isinstance(v, Path) else spelt(v), 30) for v in varying)
        read = {name: _content(value, folder) for name, value in chosen.items()}
        yield label, {name: _filled(name, read, ()) for name in read}


def _choices(value: Any, folder: Path, expand: bool) -> list[Any]:
    if expand and names_a_file(value):
        return list(files_of(value, folder))
    is_choice = expand and isinstance(value, list) and value and isinstance(value[0], str)
    return value if is_choice else [value]


def _content(value: Any, folder: Path) -> Any:
    if names_a_file(value):
        value = folder / value.removeprefix(_SCHEME)
    if isinstance(value, str) and value.startswith("package:"):
        raise Unsupported("A var comes from a package, and no code is converted.")
    if not isinstance(value, Path):
        return value.removesuffix("\n") if isinstance(value, str) else value
    media = (mimetypes.guess_type(value)[0] or "").partition("/")[0]
    if value.suffix.lower() in _NOT_READ_AS_TEXT or media in ("image", "audio", "video"):
        raise Unsupported(f"A var comes from {quote(value.name)}, which is code or not text.")
    if value.suffix.lower() in (".yaml", ".yml"):
        return json.dumps(document_of(value), ensure_ascii=False, separators=(",", ":"))
    return text_of(value).strip()


def _filled(name: str, variables: dict[str, Any], within: tuple[str, ...]) -> Any:
    """A var is a template too, unless it names only what is no var."""
    if not isinstance(value := variables[name], str):
        return value
    template = Template(value)
    named = {path.steps[0] for path in template.paths}
    if named and named.isdisjoint(variables):
        return value
    if name in within or not named <= variables.keys():
        raise Unsupported(f"The var {quote(name)} names itself, or a var that is missing.")
    return template.fill({other: _filled(other, variables, (*within, name)) for other in named})


class Template:
    def __init__(self, text: str) -> None:
        self._parts: list[str | JsonPath] = [""]
        position = 0
        for match in _MARKUP.finditer(text):
            if match["other"]:
                shown = quote(match["other"])
                raise Unsupported(
                    f"{shown} is no plain {{{{var}}}}. There are no loops or filters."
                )
            self._parts[-1] = (
                f"{self._parts[-1]}{text[position : match.start()]}{match['raw'] or ''}"
            )
            position = match.end()
            if match["path"]:
                path = JsonPath(match["path"])
                if advice := _NOT_VARS.get(path.steps[0]):
                    raise Unsupported(f"It has {quote(match[0])}. {advice}")
                self._parts += [path, ""]
        self._parts[-1] = f"{self._parts[-1]}{text[position:]}"
        self.paths = [part for part in self._parts if isinstance(part, JsonPath)]

    def fill(self, variables: Mapping[str, Any]) -> str:
        return "".join(p if isinstance(p, str) else _value(p, variables) for p in self._parts)

    def inputs(self, variables: Mapping[str, Any]) -> dict[str, str]:
        """The input with which `in_our_syntax` gives what `fill` does."""
        return {".".join(path.steps): _value(path, variables) for path in self.paths}

    def in_our_syntax(self) -> str:
        return "".join(
            re.sub(r"\{[{%]", r'{{"\g<0>"}}', part)
            if isinstance(part, str)
            else f"{{{{{part.written}}}}}"
            for part in self._parts
        )


def spelt(value: Any) -> str:
    """Writes a value as JavaScript's String() does."""
    if isinstance(value, dict):
        raise Unsupported("It has an object where text belongs, which is '[object Object]' there.")
    if isinstance(value, list):
        return ",".join("" if item is None else spelt(item) for item in value)
    if isinstance(value, float):
        if value and not 1e-6 <= abs(value) < 1e21:
            return repr(value).replace("e-0", "e-")
        return f"{Decimal(repr(value)).normalize():f}"
    return as_text(value)


def _value(path: JsonPath, variables: Mapping[str, Any]) -> str:
    found = path.find(variables)
    if found is MISSING and path.steps[0] in variables:
        raise Unsupported(f"Its vars hold no {quote(path.written)}.")
    return "" if found is MISSING or found is None else spelt(found)
