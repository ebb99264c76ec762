"""Tells the changes to an application's prompts from what only differs by case or by run.

A difference is a change if every case that uses the prompt has it, or if the files show that
someone wrote it. A name, a clock and retrieved text are neither.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache
from typing import Any

from evaluation.blame.bisection import Mixture
from evaluation.blame.edits import (
    TEXTS,
    Edit,
    Pair,
    are_alike,
    edit_groups,
    is_clock,
    text_edit,
    without_figures,
    without_spacing,
)
from evaluation.blame.pairing import Key, Paired
from evaluation.blame.places import placed
from evaluation.blame.sources import Sources, words_of
from evaluation.common.jsontext import dumps
from evaluation.common.withheld import MARK
from providers.wire.requests import read_tools

# Retrieved text can differ in thousands of sentences. These bound the work spent on each of them.
_MOST_COMPARED, _MOST_SOUGHT = 40, 300

Difference = dict[Key, Edit]
Held = list[tuple[Paired, Difference]]
"""One difference, in each of the requests that have it."""


class RequestChanges:
    """Numbers the changes from 0, and notes those numbers in each of `requests`."""

    def __init__(self, requests: Sequence[Paired], sources: Sources) -> None:
        self.requests, self._sources = requests, sources
        self._known = {each for request in requests for each in request.before.sentences}
        self._peers = cache(self._requests_like)
        self._lone: dict[Hashable, list[tuple[str, str]]] = defaultdict(list)
        alike: dict[Hashable, Held] = defaultdict(list)
        for request in requests:
            for difference in _differences(request):
                alike[self._identity(request, difference)].append((request, difference))
        self._changes: list[list[Edit]] = []
        sought = set(sorted(alike, key=lambda each: -len(alike[each]))[:_MOST_SOUGHT])
        for identity, held in alike.items():
            sure = [each for each in held if each[0].is_sure]
            if sure and self._is_change(sure, may_seek=identity in sought):
                for request, difference in held:
                    request.changes.update(dict.fromkeys(difference, len(self._changes)))
                self._changes.append(list(sure[0][1].values()))

    def __len__(self) -> int:
        return len(self._changes)

    def edits(self, mixture: Mixture) -> list[Edit]:
        """Each is worded as in the first case that has it."""
        edits = (edit for n in sorted(mixture) for edit in without_spacing(self._changes[n]))
        return [placed(edit, self._sources) for edit in edits]

    def _identity(self, request: Paired, difference: Difference) -> Hashable:
        """What is the same for one change in every case, whatever is filled into its sentence."""
        edit, *more = without_spacing([*difference.values()])
        if edit.field not in TEXTS:
            return dumps(edit[:3])
        if not (edit.before and edit.after):
            return edit.field, bool(edit.after), bool(more), self._first_like(request, edit)
        hunks = _hunks(edit)
        worded = [each for each in hunks if len(set(map(without_figures, each))) > 1]
        return edit.field, *(worded or hunks or edit[1:3])

    def _first_like(self, request: Paired, edit: Edit) -> str:
        """The first sentence that another case gained or lost, if only its values differ."""
        sentence = edit.before or edit.after
        own = request.before.sentences | request.after.sentences
        words = [word for word in words_of(sentence) if word.isalnum()]
        if not words or self._sources.has(sentence):
            return sentence
        # A value seldom stands at both ends, and trying every sentence would take long.
        ends = [self._lone[edit.field, bool(edit.after), end, words[end]] for end in (0, -1)]
        for case, other in (*ends[0], *ends[1]):
            is_another_sentence = case == request.case or other in own
            if other == sentence or (not is_another_sentence and are_alike(sentence, other)):
                return other
        for end in ends:
            if len(end) < _MOST_COMPARED:
                end.append((request.case, sentence))
        return sentence

    def _is_change(self, held: Held, *, may_seek: bool) -> bool:
        request, difference = held[0]
        edit, *more = without_spacing([*difference.values()])
        if edit.field not in TEXTS:
            return True
        if is_clock(edit):
            return self._sources.has(edit.after)
        peers, cases = self._peers(request), {each.case for each, _ in held}
        if not {each.case for each in peers} <= cases:
            if more or not may_seek or self._sources.has(edit.before):
                return False
            # Two prompts may open alike. Only those that have the same passage should agree.
            passage = _unchanged_beside(request, min(difference))
            closer = {each.case for each in peers if passage <= each.after.sentences}
            return (bool(closer) and closer <= cases) or self._was_written(edit)
        if edit.field == TEXTS[1] and edit.after and not edit.before:
            # Each case's question is in the user's turn too, and may be much like the others.
            is_fixed = all(edit.after in each.after.sentences for each, _ in held)
            return bool(more or (peers and is_fixed) or self._sources.find(edit.after))
        # With no other case to go by, a sentence that is still in the files was only not chosen.
        if peers or more or not self._sources.has(edit.before):
            return True
        return are_alike(edit.before, edit.after) and self._was_written(edit)

    def _was_written(self, edit: Edit) -> bool:
        if not edit.after:
            neighbours = [each for each in edit.around if each]
            return bool(neighbours) and all(map(self._sources.find, neighbours))
        if edit.after in self._known:
            return False
        new = (
            {word for _, added in _hunks(edit) for word in added.split()} if edit.before else set()
        )
        return any(new <= set(each.words) for each in self._sources.find(edit.after))

    def _requests_like(self, request: Paired) -> list[Paired]:
        """The requests in which other cases use this one's prompt."""
        sent = request.after
        others = (each for each in self.requests if each.case != request.case and each.is_sure)
        return [e for e in others if sent.has_tools_of(e.after) and sent.is_same_prompt(e.after)]


def _unchanged_beside(request: Paired, key: Key) -> set[str]:
    """The nearest sentence on each side of a difference that both sides have."""
    pairs, number = request.pairs[key[0]], int(key[1])
    sides = reversed(pairs[:number]), pairs[number + 1 :]
    kept = ((p.after.strip() for p in side if not p.is_reworded) for side in sides)
    return {next(side, "") for side in kept} - {""}


def _differences(request: Paired) -> Iterator[Difference]:
    before, after = request.before, request.after
    if before.dialect == after.dialect:  # one dialect's tools and settings mean nothing in another
        for name, old, new in _differing(before.parts.settings, after.parts.settings):
            yield {("settings", name): Edit(name, old, new)}
        for name, *tools in _differing(before.parts.tools, after.parts.tools):
            old, new = (tool and read_tools([tool])[0] for tool in tools)
            yield {("tools", name): Edit(f"tools.{name}", old, new)}
    for field, pairs in request.pairs.items():
        for group in edit_groups(pairs):
            if not any(_is_repeated(request, pairs[n]) for n in group):
                yield {(field, n): text_edit(field, pairs, n) for n in group}


def _differing(old: dict[str, Any], new: dict[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    sides = ((name, old.get(name), new.get(name)) for name in {**old, **new})
    return (each for each in sides if dumps(each[1]) != dumps(each[2]))


def _is_repeated(request: Paired, pair: Pair) -> bool:
    """Whether all that differs is what a model or a tool said earlier, and the code passed on."""
    if MARK.search(pair.before + pair.after):
        return True
    heard = request.before.heard, request.after.heard
    hunks = _hunks(pair) if any(map(str.strip, heard)) else []
    return bool(hunks) and all(
        not words or f" {words} " in said
        for hunk in hunks
        for words, said in zip(hunk, heard, strict=True)
    )


def _hunks(change: Pair | Edit) -> list[tuple[str, str]]:
    """The words that were taken out and those that were put in, at each point that differs."""
    old, new = words_of(change.before), words_of(change.after)
    steps = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [(" ".join(old[i:j]), " ".join(new[k:n])) for tag, i, j, k, n in steps if tag != "equal"]
