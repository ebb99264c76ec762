"""What differs between two experiments, as changes that can be made one at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any, NamedTuple

import regex

from evaluation.blame.search import Mixture
from evaluation.common.jsontext import dumps
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.prompt import SystemFrom
from providers import effective_config

_BETWEEN_SENTENCES = regex.compile(
    r"""
      (?=\s) (?<=[.!?]["'\u201d\u2019)\]*]*) (?<!^[ \t]*\d+\.|\b(?:e\.g|i\.e|vs)\.)
    | (?<=\S) (?=[^\S\n]*+\n)
    | (?<=[\u3002\uff01\uff1f])
    """,
    regex.VERBOSE | regex.MULTILINE,
)
# Past this many pairs of sentences, a rewritten passage is lined up by position.
_MOST_PAIRS = 250_000

TEXTS = ("systemPrompt", "promptText")
# These are one change, since a model's name means nothing to another server.
_MODEL = ("provider", "endpoint", "modelName")
_TOOL_ORDER = ("tools",)

Place = tuple[str | int, ...]
"""A field, and then a sentence's number, a tool's name or the keys of a setting."""


class Pair(NamedTuple):
    """A sentence with the space before it, which is empty on a side that lacks it."""

    before: str
    after: str

    @property
    def is_reworded(self) -> bool:
        return self.before.strip() != self.after.strip()


class Edit(NamedTuple):
    """A side that lacks a sentence has "", and one that lacks a setting or a tool has None."""

    field: str
    before: Any
    after: Any


class Changes:
    """The changes are numbered from 0. Only what can shape an answer counts."""

    def __init__(self, baseline: Experiment, candidate: Experiment) -> None:
        old, new = _settings(baseline), _settings(candidate)
        self._settings = old
        self._tools = _tools(baseline), _tools(candidate)
        texts = [(each.prompt.system or "", each.prompt.text) for each in (baseline, candidate)]
        self._texts = {name: _lined_up(a, b) for name, a, b in zip(TEXTS, *texts, strict=True)}

        settings = dict(_setting_edits(old, new))
        model = {place: edit for place, edit in settings.items() if place[0] in _MODEL}
        singles = [each for each in settings.items() if each[0] not in model]
        self._changes: list[dict[Place, Edit]] = [
            *([model] if model else []),
            *({place: edit} for place, edit in (*singles, *_tool_edits(*self._tools))),
            *(change for name in TEXTS for change in _text_changes(name, self._texts[name])),
        ]

    def __len__(self) -> int:
        return len(self._changes)

    def edits(self, mixture: Mixture) -> list[Edit]:
        """Lists a mixture's edits, without the spacing that only came along with a sentence."""
        shown = []
        for number in sorted(mixture):
            every = list(self._changes[number].values())
            shown += [edit for edit in every if not _is_spacing(edit)] or every
        return shown

    def fields(self, mixture: Mixture) -> dict[str, Any]:
        """The baseline with those changes made, under the API's names."""
        made = {place: edit for n in mixture for place, edit in self._changes[n].items()}
        fields = _with_edits(self._settings, made)
        for name, pairs in self._texts.items():
            fields[name] = _joined(
                pair.after if (name, n) in made else pair.before for n, pair in enumerate(pairs)
            )
        old, new = self._tools
        keeps_order = _TOOL_ORDER not in made and _shared(old, new) != _shared(new, old)
        names = _merged([*old], [*new]) if keeps_order else _merged([*new], [*old])
        tools = ((new if ("tools", name) in made else old).get(name) for name in names)
        return fields | {"tools": [*filter(None, tools)] or None}


def _settings(experiment: Experiment) -> dict[str, Any]:
    prompt = experiment.prompt
    return {
        "provider": experiment.provider,
        "endpoint": experiment.endpoint,
        "modelName": experiment.model_name,
        "temperature": experiment.temperature,
        "runConfig": {"extraBody": {}} | effective_config(experiment.run_config),
        "promptMode": str(prompt.mode),
        "outputFormat": str(prompt.output_format),
        "outputSchema": prompt.output_schema,
        "maxSteps": prompt.max_steps,
        "systemFrom": str(prompt.system_from or SystemFrom.BOTH),
    }


def _setting_edits(
    old: Mapping[str, Any], new: Mapping[str, Any], within: tuple[str, ...] = ()
) -> Iterator[tuple[Place, Edit]]:
    for key in {**old, **new}:
        place, before, after = (*within, key), old.get(key), new.get(key)
        if place[0] == "runConfig" and isinstance(before, dict) and isinstance(after, dict):
            yield from _setting_edits(before, after, place)
        elif dumps(before) != dumps(after):  # the model sees the order of keys
            yield place, Edit(".".join(place), before, after)


def _with_edits(
    settings: Mapping[str, Any], made: Mapping[Place, Edit], within: Place = ()
) -> dict[str, Any]:
    edited = {
        key: _with_edits(value, made, (*within, key)) if isinstance(value, dict) else value
        for key, value in settings.items()
    }
    for place, edit in made.items():
        if place[:-1] == within:
            edited[str(place[-1])] = edit.after
            if edit.after is None:
                del edited[str(place[-1])]
    return edited


def _tools(experiment: Experiment) -> dict[str, Any]:
    return {tool["name"]: tool for tool in experiment.prompt.plain_tools}


def _tool_edits(old: dict[str, Any], new: dict[str, Any]) -> Iterator[tuple[Place, Edit]]:
    yield from _setting_edits(old, new, ("tools",))
    if (before := _shared(old, new)) != (after := _shared(new, old)):
        yield _TOOL_ORDER, Edit("tools", before, after)


def _shared(tools: Mapping[str, Any], others: Mapping[str, Any]) -> list[str]:
    return [name for name in tools if name in others]


def _merged(names: list[str], others: Sequence[str]) -> list[str]:
    """Each of the others that is missing goes after the one that it followed."""
    for number, name in enumerate(others):
        if name not in names:
            names.insert(names.index(others[number - 1]) + 1 if number else 0, name)
    return names


def _text_changes(field: str, pairs: Sequence[Pair]) -> Iterator[dict[Place, Edit]]:
    for places in _edit_places(pairs):
        yield {
            (field, n): Edit(
                field, *(map(str.strip, pairs[n]) if pairs[n].is_reworded else pairs[n])
            )
            for n in places
        }


def _is_spacing(edit: Edit) -> bool:
    return edit.field in TEXTS and not Pair(edit.before, edit.after).is_reworded


def _lined_up(before: str, after: str) -> list[Pair]:
    old, new = ([*filter(None, _BETWEEN_SENTENCES.split(text))] for text in (before, after))
    matcher = SequenceMatcher(None, [*map(str.strip, old)], [*map(str.strip, new)], autojunk=False)
    pairs: list[Pair] = []
    for tag, i, i_end, j, j_end in matcher.get_opcodes():
        by_position = tag != "replace" or (i_end - i) * (j_end - j) > _MOST_PAIRS
        pairs += (_by_position if by_position else _by_likeness)(old[i:i_end], new[j:j_end])
    return pairs


def _edit_places(pairs: Sequence[Pair]) -> list[list[int]]:
    """The places of the pairs that differ, with those that are one edit together.

    A sentence that moved is one edit. So are a sentence and the space that it changed after it.
    """
    groups: list[list[int]] = []
    halves: dict[Pair, list[list[int]]] = defaultdict(list)
    last: list[int] = []
    for place, pair in enumerate(pairs):
        if pair.before == pair.after:
            continue
        before, after = pair.before.strip(), pair.after.strip()
        if pair.is_reworded and halves[Pair(after, before)]:
            last = halves[Pair(after, before)].pop(0)
        elif pair.is_reworded or place - 1 not in last:
            groups.append(last := [])
            halves[Pair(before, after)].append(last)
        last.append(place)
    return groups


def _joined(sentences: Iterable[str]) -> str:
    """A text's first sentence has no space before it, and needs one if another now leads."""
    text = ""
    for sentence in filter(None, sentences):
        glued = text and text[-1].isascii() and not (text[-1].isspace() or sentence[0].isspace())
        text += f" {sentence}" if glued else sentence
    return text


def _by_position(old: Sequence[str], new: Sequence[str]) -> Iterator[Pair]:
    return (Pair(*each) for each in zip_longest(old, new, fillvalue=""))


def _by_likeness(old: Sequence[str], new: Sequence[str]) -> Iterator[Pair]:
    """Keeps a sentence with its rewording, so that no mixture loses what both sides say."""
    was, now = ([set(regex.findall(r"\w+", s.lower())) for s in side] for side in (old, new))
    best = [[0.0] * (len(new) + 1) for _ in range(len(old) + 1)]
    for i in reversed(range(len(old))):
        for j in reversed(range(len(new))):
            likeness = (len(was[i] & now[j]) + 0.1) / (len(was[i] | now[j]) + 1)
            best[i][j] = max(best[i + 1][j + 1] + likeness, best[i + 1][j], best[i][j + 1])
    i = j = 0
    while i < len(old) and j < len(new):
        dropped = best[i][j] == best[i + 1][j]
        added = not dropped and best[i][j] == best[i][j + 1]
        yield Pair("" if added else old[i], "" if dropped else new[j])
        i, j = i + (not added), j + (not dropped)
    yield from _by_position(old[i:], new[j:])
