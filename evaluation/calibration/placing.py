"""Finding the answer that each label is about."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple, Protocol

from evaluation.calibration.labels import GivenIn, Label, Labels, answer_key, plain_text
from evaluation.calibration.rate import Stratum
from evaluation.casefiles import CaseFileError, Problem
from evaluation.casefiles.problems import quote
from evaluation.cases.case import name_key
from evaluation.common import jsontext
from evaluation.common.errors import InvalidInput, suggest
from evaluation.scoring.transcript import Transcript

MOST_NAMES_SEARCHED = 200_000  # each suggestion searches every name


class LeftOut(Enum):
    """Why a labelled answer says nothing about today's judge. Each completes "3 cases"."""

    OTHER_CHECKS = "with an answer that fails whatever the judge says"
    UNDECIDED = "with an answer that the judge could not decide"
    NOT_JUDGED_YET = "with an answer that today's judge has not been asked about"
    NEEDS_CODE = "with a python check, which only the command can run"
    NO_JUDGE_CHECK = "with no judge check"
    NO_ANSWER = "with no answer to take the label"
    CHANGED = "changed in input, disabled or removed since the answer"


class TodaysCase(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def input_digest(self) -> str: ...

    @property
    def judged(self) -> bool: ...


class Trial(NamedTuple):
    """An answer of the run whose rate is corrected."""

    key: str
    repeat: int
    input_digest: str
    raw_output: str
    transcript: Transcript | None
    stratum: Stratum | None
    """None if the trial is not of the population."""
    record: Any
    """What the caller finds it again by."""


@dataclass(slots=True)
class Labelled:
    """An answer with all its labels."""

    case_name: str
    label: Label
    """The one that counts: a file's own before a review, and a review before the queue's."""
    marks: dict[GivenIn | None, bool]
    stratum: Stratum | None
    record: Any
    """That of its trial, or None if the answer is not the run's."""
    left_out: LeftOut | None


@dataclass
class Placed:
    answers: dict[str, Labelled] = field(default_factory=dict)
    """By the key of the answer."""
    left_out: dict[LeftOut, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The cases of the labels that are about no answer."""
    repeated: int = 0
    blank: int = 0

    def judged_today(self) -> dict[str, Labelled]:
        return {key: each for key, each in self.answers.items() if not each.left_out}


def place(
    files: Sequence[Labels],
    cases: Mapping[str, TodaysCase | None],
    trials_of: Callable[[str], list[Trial]] | None,
) -> Placed:
    """Raises CaseFileError for a label that is about no one answer, or contradicts another.

    `cases` has today's cases by `name_key`, and None for each other name that is no mistake.
    `trials_of` takes such a key, and is None when there is no run.
    """
    placed = Placed(blank=sum(labels.blank for labels in files))
    for labels in files:
        problems, lines = list[Problem](), dict[tuple[str, GivenIn | None], tuple[Any, bool]]()
        for line, label in labels.numbered:
            name = name_key(label.case_name.strip())
            try:
                if name not in cases and not label.input_digest:
                    affordable = (len(problems) + 1) * len(cases) <= MOST_NAMES_SEARCHED
                    raise _unknown(label.case_name, cases if affordable else {})
                key = _add(placed, label, cases.get(name), trials_of and trials_of(name))
                if key and (first := lines.get((key, label.given_in))):
                    placed.repeated += 1
                    if first[1] != label.passed:
                        other = f"{labels.unit.capitalize()} {first[0]}"
                        fault = f"{other} gives the same answer the other label. Keep one."
                        raise InvalidInput({"passed": [fault]})
                elif key:
                    lines[key, label.given_in] = line, label.passed
            except InvalidInput as error:
                problems += [Problem(line, key, faults[0]) for key, faults in error.fields.items()]
        if problems:
            raise CaseFileError(labels.source, problems, labels.unit)
    return placed


_RANK = {GivenIn.QUEUE: 0, GivenIn.REVIEW: 1, None: 2}


def _add(
    placed: Placed, label: Label, case: TodaysCase | None, trials: list[Trial] | None
) -> str | None:
    """Returns the key of the label's answer, if it has one."""
    name, trial = case.name if case else label.case_name.strip(), _trial_of(label, trials)
    asked = trial.input_digest if trial else label.input_digest or (case and case.input_digest)
    if trial:
        key = trial.key
    elif label.raw_output is not None and asked:
        key = answer_key(name, asked, label.raw_output, label.transcript)
    else:
        placed.left_out[LeftOut.NO_ANSWER if case else LeftOut.CHANGED].append(name)
        return None
    if case is None or case.input_digest != asked:
        left_out: LeftOut | None = LeftOut.CHANGED
    else:
        left_out = None if case.judged else LeftOut.NO_JUDGE_CHECK
    stratum, record = (trial.stratum, trial.record) if trial else (None, None)
    known = placed.answers.setdefault(key, Labelled(name, label, {}, stratum, record, left_out))
    known.marks[label.given_in] = label.passed
    if _RANK[label.given_in] >= _RANK[known.label.given_in]:
        known.label = label
    return key


def _trial_of(label: Label, trials: list[Trial] | None) -> Trial | None:
    if trials is None and label.raw_output is None:
        raise InvalidInput(
            {"rawOutput": ["There is no run to take the answer from. Give it here."]}
        )
    fitting = [trial for trial in trials or () if label.input_digest in (None, trial.input_digest)]
    if label.repeat is not None:
        fitting = [trial for trial in fitting if trial.repeat == label.repeat]
    if (text := label.raw_output) is not None:
        fitting = [t for t in fitting if _says(t.raw_output, text)]
    if label.transcript or label.input_digest:
        fitting = [t for t in fitting if (t.transcript or None) == (label.transcript or None)]
    if (different := len({trial.key for trial in fitting})) > 1:
        more = "its repeat" if text is not None else "its rawOutput, or its repeat"
        fault = f"The run has {different} different answers that this could mean. Give {more}."
        raise InvalidInput({"caseName": [fault]})
    return next(iter(fitting), None)


def _says(raw_output: str, given: str) -> bool:
    """An answer that was given as data has lost its spacing."""
    if plain_text(raw_output) == plain_text(given):
        return True
    try:
        return given.startswith(("{", "[")) and jsontext.dumps(jsontext.loads(raw_output)) == given
    except jsontext.JsonError:
        return False


def _unknown(name: str, cases: Mapping[str, TodaysCase | None]) -> InvalidInput:
    hint = suggest(name, (case.name for case in cases.values() if case))
    return InvalidInput({"caseName": [f"There is no case {quote(name)}.{hint or ' Remove it.'}"]})
