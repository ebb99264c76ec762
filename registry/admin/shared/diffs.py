"""What differs between two texts, two cases or two batches' settings."""

import json
import re
import shlex
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from evaluation.casefiles.columns import PREFIXES
from evaluation.common.jsontext import dumps
from evaluation.common.values import as_text
from registry.models import EvaluationBatch, PromptVersion
from registry.templatetags.workspace import words

CONTEXT_LINES = 2
# Matching is quadratic at worst, so a longer rewrite is shown as one removal and one addition.
MOST_TOKENS = 3000
LONGEST_SIDE = 600
_CHOICES = ("promptMode", "outputFormat", "systemFrom")
_TOKEN = re.compile(r"\w+|\s+|.")


class Piece(NamedTuple):
    kind: str  # same, del, ins or skip
    text: str


class Difference(NamedTuple):
    """One column of a case, as the pieces of its text before and after."""

    column: str
    before: list[Piece]
    after: list[Piece]


def text_diff(old: str, new: str) -> list[Piece]:
    """Compares the lines that changed, word by word. Equal texts give no pieces."""
    if old == new:
        return []
    pieces: list[Piece] = []
    before, after = (f"{text}\n".splitlines(keepends=True) for text in (old, new))
    for kind, a, b, c, d in SequenceMatcher(None, before, after).get_opcodes():
        if kind == "equal":
            pieces += _context(before[a:b])
        else:
            pieces += _words("".join(before[a:b]), "".join(after[c:d]))
    return [piece for piece in pieces if piece.text]


def _context(lines: list[str]) -> list[Piece]:
    hidden = len(lines) - 2 * CONTEXT_LINES
    if hidden < 2:
        return [Piece("same", "".join(lines))]
    return [
        Piece("same", "".join(lines[:CONTEXT_LINES])),
        Piece("skip", f"{hidden} unchanged lines"),
        Piece("same", "".join(lines[-CONTEXT_LINES:])),
    ]


def _words(old: str, new: str) -> Iterator[Piece]:
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    if len(before) + len(after) > MOST_TOKENS:
        yield from (Piece("del", old), Piece("ins", new))
        return
    removed = added = ""
    for kind, a, b, c, d in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        left, right = "".join(before[a:b]), "".join(after[c:d])
        # A shared space or comma between two changes is merged into them, for easier reading.
        if kind != "equal" or (removed and added and len(left.strip()) < 3 and b < len(before)):
            removed, added = removed + left, added + right
        else:
            yield from (Piece("del", removed), Piece("ins", added), Piece("same", left))
            removed = added = ""
    yield from (Piece("del", removed), Piece("ins", added))


def prompt_diff(old: PromptVersion, new: PromptVersion) -> list[Piece]:
    return text_diff(whole_prompt(old), whole_prompt(new))


def whole_prompt(prompt: PromptVersion) -> str:
    """The prompt's text, preceded by the version's other fields that change the request."""
    fields = prompt.as_fields()
    del fields["version"]
    text = fields.pop("promptText")
    fields |= {name: words(fields[name]) for name in _CHOICES if name in fields}
    return "".join(f"[{words(name)}] {_spelt(value)}\n\n" for name, value in fields.items()) + text


def application_diff(edits: list[tuple[str, Any, Any]]) -> list[Piece]:
    pieces = []
    for field, *sides in edits:
        old, new = ("" if side is None else _spelt(side) for side in sides)
        pieces += [Piece("same", f"[{field}] "), *text_diff(old, new), Piece("same", "\n")]
    return pieces


def _spelt(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def settings_of(batch: EvaluationBatch) -> dict[str, Any]:
    """The settings that can shape a batch's results, by their labels."""
    settings = batch.settings
    settings["model_version"] = batch.known_model_version
    settings["repeats"] = batch.given_repeats
    if batch.function == batch.model_name:
        del settings["function"]
    if batch.command and shlex.join(batch.command) == batch.model_name:
        del settings["command"]
    named: dict[str, Any] = {}
    for name, value in settings.items():
        label = words(name.removesuffix("_name"))
        if name in ("judge", "user_model", "pairwise"):
            parts = (value or {}).items()
            named |= {
                f"{label}: {words(key).lower()}": as_text(v) for key, v in parts if v is not None
            }
        elif name not in ("run_config", "concurrency", "pricing", "thresholds"):
            named[label] = dumps(value) if isinstance(value, list) else value
    named |= {f"Run config: {key}": dumps(value) for key, value in (batch.run_config or {}).items()}
    return {label: value for label, value in named.items() if value is not None}


def settings_diff(old: EvaluationBatch, new: EvaluationBatch) -> list[tuple[str, Any, Any]]:
    before, after = settings_of(old), settings_of(new)
    return [
        (label, before.get(label), after.get(label))
        for label in before | after
        if before.get(label) != after.get(label)
    ]


def differences(before: dict[str, Any], after: dict[str, Any]) -> list[Difference]:
    """Compares two sets of the API's fields, under the names of a case file's columns."""
    old, new = _columns(before), _columns(after)
    found = []
    for column in old | new:
        sides = [side[column] for side in (old, new) if column in side]
        if len(sides) == 1 or json.dumps(sides[0]) != json.dumps(sides[1]):
            # The values are spelt as JSON where their plain texts look alike, as "7" and 7 do.
            spell = dumps if len(sides) > len(set(map(_as_lines, sides))) else _as_lines
            pieces = text_diff(*(spell(s[column]) if column in s else "" for s in (old, new)))
            found.append(Difference(column, _side(pieces, "ins"), _side(pieces, "del")))
    for field, prefix in PREFIXES.items():
        keys, others = (list(fields.get(field) or ()) for fields in (before, after))
        if keys != others and sorted(keys) == sorted(others):
            orders = ([Piece("same", ", ".join(each))] for each in (keys, others))
            found.append(Difference(f"order of {prefix}", *orders))
    return found


def _columns(fields: dict[str, Any]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for field, value in fields.items():
        if field in PREFIXES:
            columns |= {f"{PREFIXES[field]}.{key}": item for key, item in (value or {}).items()}
        elif field == "scoringRules":
            columns |= {key: item for key, item in (value or {}).items() if item}
        elif value not in (None, "", [], {}):
            columns[field] = value
    return columns


def _as_lines(value: Any) -> str:
    return "\n".join(map(as_text, value)) if value and isinstance(value, list) else as_text(value)


def _side(pieces: list[Piece], other: str) -> list[Piece]:
    side = [Piece(kind, _shortened(text)) for kind, text in pieces if kind != other]
    return side if any(piece.text.strip() for piece in side) else []


def _shortened(text: str) -> str:
    half = LONGEST_SIDE // 2
    return text if len(text) <= LONGEST_SIDE else f"{text[:half]} ⋯ {text[-half:]}"


def conflict_notice(kind: str) -> str:
    return (
        f"This {kind} was changed by someone else while you had it open. Yours is not saved, and "
        "what you typed is kept. Read their changes, then save again to put yours on top."
    )
