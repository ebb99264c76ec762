"""What differs between two experiments, as changes that can be made one at a time."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from evaluation.blame.bisection import Mixture
from evaluation.blame.sentences import Pair, edits, joined, lined_up
from evaluation.common.jsontext import dumps
from evaluation.experiments.experiment import Experiment
from providers import effective_config

TEXTS = ("systemPrompt", "promptText")
# One change, since a model's name means nothing to another server.
_MODEL = ("provider", "endpoint", "modelName")
_TOOL_ORDER = ("tools",)

Place = tuple[str | int, ...]
"""A field, and then a sentence's number, a tool's name or the keys of a setting."""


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
        self._texts = {name: lined_up(a, b) for name, a, b in zip(TEXTS, *texts, strict=True)}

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
        """For people to read, so without the spacing that only came along with a sentence."""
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
            fields[name] = joined(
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
    }


def _setting_edits(
    old: Mapping[str, Any], new: Mapping[str, Any], within: tuple[str, ...] = ()
) -> Iterator[tuple[Place, Edit]]:
    for key in {**old, **new}:
        place, before, after = (*within, key), old.get(key), new.get(key)
        if place[0] == "runConfig" and isinstance(before, dict) and isinstance(after, dict):
            yield from _setting_edits(before, after, place)
        elif dumps(before) != dumps(after):  # as text, because the model sees the order of keys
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
    for places in edits(pairs):
        yield {
            (field, n): Edit(
                field, *(map(str.strip, pairs[n]) if pairs[n].is_reworded else pairs[n])
            )
            for n in places
        }


def _is_spacing(edit: Edit) -> bool:
    return edit.field in TEXTS and not Pair(edit.before, edit.after).is_reworded
