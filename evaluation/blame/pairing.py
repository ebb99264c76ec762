"""Puts each request that an application made for a case beside the baseline's like request."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from evaluation.blame.edits import ALIKE, TEXTS, Pair, likeness, lined_up, without_figures, word_set
from evaluation.blame.sources import Sources, words_of
from evaluation.calls.withholding import withheld_calls
from evaluation.common.sentences import sentences
from evaluation.scoring.answer import Answer
from providers import Dialect, ModelCall
from providers.wire import steps_of
from providers.wire.editing import Authored, authored

Key = tuple[str, str | int]
"""A text's field with the number of a pair, or `tools` or `settings` with a name."""


@dataclass(frozen=True, eq=False)
class Sent:
    """What the application's author put in one request."""

    dialect: Dialect
    parts: Authored
    heard: str = ""
    """What models and tools said earlier in the answer. The request may only be repeating it."""

    @cached_property
    def texts(self) -> dict[str, list[str]]:
        """The sentences of the system's texts and of the user's, under the names of `TEXTS`."""
        roles = self.parts.system, self.parts.user
        cut = ([each for text in texts for each in sentences(text)] for texts in roles)
        return dict(zip(TEXTS, cut, strict=True))

    @cached_property
    def sentences(self) -> set[str]:
        return set(map(str.strip, chain(*self.texts.values())))

    @cached_property
    def instructions(self) -> list[str]:
        """The sentences that tell one of an application's prompts from another."""
        return [each.strip() for each in next(filter(None, self.texts.values()), [])]

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(chain(*map(word_set, self.instructions)))

    def likeness(self, other: "Sent") -> tuple[float, float, bool]:
        """Their instructions count first, with their tools, and then all that they say."""
        tools = likeness(self.parts.tools.keys(), other.parts.tools.keys())
        return (
            likeness(self.words, other.words) + tools / 10,
            likeness(self.sentences, other.sentences),
            self.parts == other.parts,
        )

    def is_same_prompt(self, other: "Sent") -> bool:
        """Retrieved text may outweigh the instructions, so the opening and the tools count too."""
        opens_alike = self.instructions[:1] == other.instructions[:1] and self.has_tools_of(other)
        return opens_alike or likeness(self.words, other.words) >= ALIKE

    def has_tools_of(self, other: "Sent") -> bool:
        return self.parts.tools.keys() == other.parts.tools.keys()


@dataclass(frozen=True, eq=False)
class Paired:
    """One of the candidate's requests, and the baseline's that is most like it."""

    case: str
    before: Sent
    after: Sent
    is_sure: bool = True
    """False if they may be two different prompts, whose differences nobody made."""
    changes: dict[Key, int] = field(default_factory=dict)
    """The number of the change that each difference belongs to. Those of the case have none."""

    @cached_property
    def pairs(self) -> dict[str, list[Pair]]:
        return {name: lined_up(self.before.texts[name], self.after.texts[name]) for name in TEXTS}


def sent_in(calls: Sequence[ModelCall], given: str = "") -> list[Sent]:
    """Gives each request once, though an agent sends the same prompt at every step.

    `given` is a text that counts as heard from the start.
    """
    distinct: list[Sent] = []
    heard = _spaced(given)
    for call, step in zip(calls, steps_of(calls), strict=True):
        parts = authored(call.dialect, call.request)
        if all(parts != each.parts for each in distinct):
            distinct.append(Sent(call.dialect, parts, heard))
        heard += "".join(_spaced(message.text) for message in step.messages)
    return distinct


def sent_for(answer: Answer, given: str = "") -> list[Sent]:
    """A simulated user's turns count as heard, since no author wrote them."""
    told = " ".join([given, *(turn.text for turn in answer.dialogue)])
    return sent_in(withheld_calls(answer.model_calls), told)


def paired(
    baseline: Mapping[str, Sequence[Sent]],
    candidate: Mapping[str, Sequence[Sent]],
    sources: Sources,
) -> Iterator[Paired]:
    """Both sides have the requests of each case, by its name."""
    everywhere = {each for sent in chain(*candidate.values()) for each in sent.sentences}
    for case, requests in candidate.items():
        in_case = {each for sent in requests for each in sent.sentences}
        for after in requests:
            before = max(baseline[case], key=after.likeness)
            lost = _only_in(before, after)
            only_lost = after.is_same_prompt(before) and not _only_in(after, before)
            # A router that chose another agent did not reword the first one's prompt.
            may_have_turned = before.heard != after.heard
            kept = sum(
                each in in_case or (may_have_turned and (each in everywhere or sources.has(each)))
                for each in lost
            )
            yield Paired(case, before, after, is_sure=only_lost or 2 * kept <= len(lost))


def _spaced(text: str) -> str:
    return f" {' '.join(words_of(text))} "


def _only_in(one: Sent, other: Sent) -> list[str]:
    known = set(map(without_figures, other.instructions))
    return [each for each in one.instructions if without_figures(each) not in known]
