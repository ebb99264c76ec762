"""The sentences and tools that coverage removes, from a model's prompt or an application's."""

from collections.abc import Iterator, Mapping

from evaluation.blame.application import most_calls
from evaluation.blame.bisection import Mixture
from evaluation.blame.edits import TEXTS, Edit, Pair, joined, text_edit
from evaluation.blame.mixtures import Mixtures, asking_once
from evaluation.blame.pairing import Paired, Sent, sent_for
from evaluation.blame.places import application_sources, placed, suite_sources
from evaluation.blame.request_changes import RequestChanges
from evaluation.blame.rewriting import Rewriter
from evaluation.blame.sources import words_of
from evaluation.cases.case import Case
from evaluation.common.jsontext import dumps
from evaluation.common.sentences import sentences
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.prompt import DEFAULT_MAX_STEPS, PromptMode, split_placeholders
from evaluation.scoring.answer import Answer
from evaluation.suites.suite import Suite

# Fewer words than this beside a placeholder only label the input, as in "Message: {{text}}".
_FEWEST_WORDS = 3


class PromptParts(Mixtures):
    """Each part is an edit whose `after` is what the suite has. A placeholder is never removed."""

    def __init__(self, suite: Suite) -> None:
        self._experiment = asking_once(suite.experiment)
        self._sources = suite_sources(suite, [*suite.overrides])
        prompt = self._experiment.prompt
        self._pairs = {
            field: [Pair(self._rest_of(each), each) for each in sentences(text)]
            for field, text in zip(TEXTS, (prompt.system or "", prompt.text), strict=True)
        }
        self._parts: list[tuple[str, int]] = [
            (field, number)
            for field, pairs in self._pairs.items()
            for number, pair in enumerate(pairs)
            if pair.is_reworded
        ]
        self._parts += [("tools", number) for number in range(len(prompt.plain_tools))]

    def __len__(self) -> int:
        return len(self._parts)

    def edits(self, mixture: Mixture) -> list[Edit]:
        edits = (self._edit(*self._parts[number]) for number in sorted(mixture))
        return [placed(edit, self._sources(edit.field)) for edit in edits]

    def experiment(self, mixture: Mixture) -> Experiment:
        removed, prompt = {self._parts[number] for number in mixture}, self._experiment.prompt
        system, text = (
            joined(p.before if (field, n) in removed else p.after for n, p in enumerate(pairs))
            for field, pairs in self._pairs.items()
        )
        if prompt.mode is PromptMode.TEMPLATE and not text.strip():
            text = "."  # servers refuse a blank message
        tools = [tool for n, tool in enumerate(prompt.tools or ()) if ("tools", n) not in removed]
        less = prompt.replace(
            text=text, system=system if system.strip() else None, tools=tools or None
        )
        return self._experiment.replace(prompt=less)

    def _rest_of(self, sentence: str) -> str:
        """What stays when a sentence is removed."""
        is_template = self._experiment.prompt.mode is PromptMode.TEMPLATE
        own, placeholders = split_placeholders(sentence) if is_template else (sentence, [])
        if sum(map(str.isalnum, words_of(own))) < (_FEWEST_WORDS if placeholders else 1):
            return sentence
        return "".join(f"\n{each}" for each in placeholders)

    def _edit(self, field: str, number: int) -> Edit:
        if field in TEXTS:
            return text_edit(field, self._pairs[field], number)
        tool = self._experiment.prompt.plain_tools[number]
        return Edit(f"tools.{tool['name']}", None, tool)


class ApplicationParts(Mixtures):
    """The parts are found as blame would find them, if the baseline had sent nothing at all."""

    def __init__(self, suite: Suite) -> None:
        self.answers: dict[str, Answer] = {}
        """An answer to each case under the whole prompt. `read` finds the parts in these."""
        self._experiment = asking_once(suite.experiment)
        self._sources = application_sources(suite)
        self._changes = RequestChanges([], self._sources)
        self._numbers: list[int] = []

    def read(self, cases: Mapping[str, Case]) -> None:
        self._changes = changes = RequestChanges([*self._requests(cases)], self._sources)
        edits = {n: changes.edits(frozenset([n]))[0] for n in range(len(changes))}
        parts = (n for n, edit in edits.items() if edit.field not in TEXTS or words_of(edit.after))
        self._numbers = sorted(parts, key=lambda n: edits[n].field not in TEXTS)

    def __len__(self) -> int:
        return len(self._numbers)

    def edits(self, mixture: Mixture) -> list[Edit]:
        return [self._changes.edits(frozenset([self._numbers[n]]))[0] for n in sorted(mixture)]

    def experiment(self, mixture: Mixture) -> Experiment:
        return self._experiment

    def rewriter(self, case: str, mixture: Mixture) -> Rewriter:
        return Rewriter(case, self._changes.requests, frozenset(self._numbers[n] for n in mixture))

    def most_steps(self, case: Case, experiment: Experiment) -> int:
        if self.answers:
            return most_calls(self.answers.values())
        return DEFAULT_MAX_STEPS * (case.user.most_turns if case.user else 1)

    def _requests(self, cases: Mapping[str, Case]) -> Iterator[Paired]:
        for name, answer in self.answers.items():
            given = dumps([cases[name].input_payload, cases[name].messages])
            for sent in sent_for(answer, given):
                bare = sent.parts._replace(system=[], user=[], tools={})
                yield Paired(name, Sent(sent.dialect, bare), sent)
