"""A test's `vars`, as promptfoo hands them to a template."""

import itertools
import json
import math
import mimetypes
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evaluation.casefiles.problems import quote
from evaluation.common.text import clip
from evaluation.suites.promptfoo.files import SCHEME, document_of, files_of, names_a_file, text_of
from evaluation.suites.promptfoo.losses import Unsupported
from evaluation.suites.promptfoo.templates import Template, spelt

MAX_COMBINATIONS = 10_000
_NOT_READ_AS_TEXT = (".js", ".cjs", ".mjs", ".ts", ".cts", ".mts", ".py", ".pdf", ".webp")


def combinations(
    given: dict[str, Any], folder: Path, *, expand: bool
) -> Iterator[tuple[str, dict[str, Any]]]:
    """A list of texts makes a test of each. Gives what tells each apart, and its vars."""
    choices = {name: _choices(value, folder, expand) for name, value in given.items()}
    if math.prod(map(len, choices.values())) > MAX_COMBINATIONS:
        raise Unsupported(f"Its lists make over {MAX_COMBINATIONS:,} tests.")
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
        value = folder / value.removeprefix(SCHEME)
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
