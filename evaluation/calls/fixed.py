"""The parts of an application's requests that do not vary with the case, and how they changed."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from msgspec import Struct

from evaluation.calls.withholding import withheld_calls
from evaluation.common.jsontext import dumps
from evaluation.common.sentences import sentences
from evaluation.common.text import clip
from evaluation.common.withheld import MARK
from providers import ModelCall
from providers.wire import read_request

CASES_READ = 200
_QUOTED = 200


class FixedParts(Struct, frozen=True):
    models: list[str]
    settings: dict[str, list[str]]
    """Each value that a setting has, as JSON. Several agents may each have their own."""
    tools: dict[str, dict[str, Any]]
    sentences: list[str]


def sampled(names: Collection[str]) -> list[str]:
    """The cases to read, spread evenly over the suite."""
    return sorted(names)[:: -(-len(names) // CASES_READ) or 1]


def fixed_parts(cases: Iterable[Sequence[ModelCall]]) -> FixedParts | None:
    """Takes one answer's calls for each case. Gives None if there are none.

    A system's sentence is fixed if two cases share it, since an agent may serve only a few. A
    user's message is mostly the case's own, so its sentence must be in most of them.
    """
    counts, total = Counter[tuple[str, str, str]](), 0
    for calls in filter(None, cases):
        counts.update(dict.fromkeys(_facts(calls), 1))
        total += 1
    shared = min(total, 2)
    least = {"model": 1, "tool": 1, "setting": shared, "system": shared, "user": total // 2 + 1}
    found: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for (kind, name, value), count in counts.items():
        if count >= least[kind] and (kind != "user" or count > 1):
            found["text" if kind in ("system", "user") else kind].append((name, value))
    settings, tools = defaultdict(list), {}
    for name, value in sorted(found["setting"]):
        settings[name].append(value)
    for name, value in sorted(found["tool"], key=lambda tool: counts["tool", tool[0], tool[1]]):
        tools[name] = json.loads(value)  # the commonest comes last, and stays
    texts = [*dict.fromkeys(value for _, value in found["text"])]
    models = sorted(value for _, value in found["model"])
    return FixedParts(models, dict(settings), dict(sorted(tools.items())), texts) if total else None


def _facts(calls: Sequence[ModelCall]) -> Iterator[tuple[str, str, str]]:
    for call in withheld_calls(calls):
        asked = read_request(call.dialect, call.request)
        if asked.model:
            yield "model", "", asked.model
        yield from (("setting", name, dumps(value)) for name, value in asked.settings.items())
        yield from (("tool", tool["name"], dumps(tool)) for tool in asked.tools)
        for message in asked.messages:
            if message.role in ("system", "user"):
                yield from ((message.role, "", each) for each in _sentences(message.text))


@lru_cache(maxsize=64)
def _sentences(text: str) -> list[str]:
    return [each for each in map(str.strip, sentences(text)) if each and not MARK.search(each)]


def fixed_changes(old: FixedParts, new: FixedParts) -> Iterator[str]:
    if old.models != new.models:
        yield f"model {_listed(old.models)} -> {_listed(new.models)}"
    for name in old.settings | new.settings:
        before, after = (side.settings.get(name, []) for side in (old, new))
        if before != after:
            yield f"{clip(name)} {_listed(before)} -> {_listed(after)}"
    for name in old.tools | new.tools:
        if old.tools.get(name) != new.tools.get(name):
            how = "added" if name not in old.tools else "edited" if name in new.tools else "removed"
            yield f"tool {clip(name)} {how}"
    for how, side, others in (("lost", old, {*new.sentences}), ("gained", new, {*old.sentences})):
        for sentence in side.sentences:
            if sentence not in others:
                yield f"prompt {how} {dumps(clip(sentence, _QUOTED))}"


def _listed(values: Sequence[str]) -> str:
    return clip(", ".join(values), _QUOTED) or "unset"
