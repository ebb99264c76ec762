"""What differs between two experiments, as changes that can be made one at a time."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from evaluation.blame.bisection import Mixture
from evaluation.blame.edits import (
    TEXTS,
    Edit,
    Pair,
    edit_groups,
    joined,
    lined_up,
    merged,
    text_edit,
    without_spacing,
)
from evaluation.common.jsontext import dumps
from evaluation.common.sentences import sentences
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.prompt import SystemFrom
from providers import effective_config

# These are one change, since a model's name means nothing to another server.
_MODEL = ("provider", "endpoint", "modelName")
_TOOL_ORDER = ("tools",)

Key = tuple[str | int, ...]
"""A field, and then a sentence's number, a tool's name or the keys of a setting."""


class Changes:
    """The changes are numbered from 0. Only what can shape an answer counts."""

    def __init__(self, baseline: Experiment, candidate: Experiment) -> None:
        old, new = _settings(baseline), _settings(candidate)
        self._settings = old
        self._tools = _tools(baseline), _tools(candidate)
        texts = [(each.prompt.system or "", each.prompt.text) for each in (baseline, candidate)]
        self._texts = {
            name: lined_up(sentences(a), sentences(b))
            for name, a, b in zip(TEXTS, *texts, strict=True)
        }

        settings = dict(_setting_edits(old, new))
        model = {at: edit for at, edit in settings.items() if at[0] in _MODEL}
        singles = [each for each in settings.items() if each[0] not in model]
        self._changes: list[dict[Key, Edit]] = [
            *([model] if model else []),
            *({at: edit} for at, edit in (*singles, *_tool_edits(*self._tools))),
            *(change for name in TEXTS for change in _text_changes(name, self._texts[name])),
        ]

    def __len__(self) -> int:
        return len(self._changes)

    def edits(self, mixture: Mixture) -> list[Edit]:
        changes = (self._changes[number] for number in sorted(mixture))
        return [edit for change in changes for edit in without_spacing([*change.values()])]

    def fields(self, mixture: Mixture) -> dict[str, Any]:
        """The baseline with those changes made, under the API's names."""
        made = {at: edit for n in mixture for at, edit in self._changes[n].items()}
        fields = _with_edits(self._settings, made)
        for name, pairs in self._texts.items():
            fields[name] = joined(
                pair.after if (name, n) in made else pair.before for n, pair in enumerate(pairs)
            )
        old, new = self._tools
        keeps_order = _TOOL_ORDER not in made and _shared(old, new) != _shared(new, old)
        names = merged([*old], [*new]) if keeps_order else merged([*new], [*old])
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
) -> Iterator[tuple[Key, Edit]]:
    for key in {**old, **new}:
        at, before, after = (*within, key), old.get(key), new.get(key)
        if at[0] == "runConfig" and isinstance(before, dict) and isinstance(after, dict):
            yield from _setting_edits(before, after, at)
        elif dumps(before) != dumps(after):  # the model sees the order of keys
            yield at, Edit(".".join(at), before, after)


def _with_edits(
    settings: Mapping[str, Any], made: Mapping[Key, Edit], within: Key = ()
) -> dict[str, Any]:
    edited = {
        key: _with_edits(value, made, (*within, key)) if isinstance(value, dict) else value
        for key, value in settings.items()
    }
    for at, edit in made.items():
        if at[:-1] == within:
            edited[str(at[-1])] = edit.after
            if edit.after is None:
                del edited[str(at[-1])]
    return edited


def _tools(experiment: Experiment) -> dict[str, Any]:
    return {tool["name"]: tool for tool in experiment.prompt.plain_tools}


def _tool_edits(old: dict[str, Any], new: dict[str, Any]) -> Iterator[tuple[Key, Edit]]:
    yield from _setting_edits(old, new, ("tools",))
    if (before := _shared(old, new)) != (after := _shared(new, old)):
        yield _TOOL_ORDER, Edit("tools", before, after)


def _shared(tools: Mapping[str, Any], others: Mapping[str, Any]) -> list[str]:
    return [name for name in tools if name in others]


def _text_changes(field: str, pairs: Sequence[Pair]) -> Iterator[dict[Key, Edit]]:
    for group in edit_groups(pairs):
        yield {(field, n): text_edit(field, pairs, n) for n in group}
