"""The one place that decides whether a stored answer may be kept.

An answer is kept only for the very request that produced it, under whatever name, and for one
run alone. `plan_reuse` applies that rule, and a `Policy` says what becomes of the other runs.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from enum import Enum
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple, Protocol

from evaluation.cases.case import Case
from evaluation.checks.judge import Judgement
from evaluation.common.errors import InvalidInput
from evaluation.common.sequences import chunks
from evaluation.experiments.experiment import Experiment
from evaluation.scoring.answer import Answer
from evaluation.scoring.score import can_be_scored, judge_questions

CASES_A_READ = 100

Key = Any
"""What tells one case from another: its name in a report, and its id in a database."""


class Action(Enum):
    KEEP = "keep"
    ASK = "ask"
    REFUSE = "refuse"
    LEAVE_OUT = "leave out"


KEEP, ASK, REFUSE, LEAVE_OUT = Action


class Why(Enum):
    SAME_REQUEST = "The case has an answer to this request."
    RENAMED = "A case that has gone, or that asks something else today, answered this request."
    NEW_CASE = "Nothing is stored for the case."
    CHANGED = "The case's stored answers are to another request."
    MISSING = "The case has no answer for this repeat."
    UNUSABLE = "The call failed, or a check needs what was redacted or withheld from its answer."
    OTHER_VERSION = "The answer is from another version of the model."
    MOVED = "A new answer would be from another version of the model than those that are kept."


class Policy(NamedTuple):
    name: str
    unusable: Action
    """The action for a failed call, and for an answer that today's checks cannot decide."""
    new_case: Action
    lacking: Action
    """The action for any other run with no answer to its request."""
    moved: Action
    """The action for answers from other weights. REFUSE applies only if a call is needed."""
    searches: bool
    """Whether answers are also taken from reports or batches that the user did not name."""
    todays_cases: bool
    """Whether the wanted cases are today's, or the cases as they were when they were asked."""


# A top-up is a retry that wants more repeats, and a refresh is a resume under the old prompt.
# fmt: off
#                 name      unusable new_case   lacking moved   searches todays_cases
RESUME  = Policy("resume",  ASK,     ASK,       ASK,    REFUSE, False,   True)
RETRY   = Policy("retry",   ASK,     ASK,       ASK,    REFUSE, True,    False)
TOP_UP  = Policy("top-up",  ASK,     ASK,       ASK,    REFUSE, True,    False)
REFRESH = Policy("refresh", ASK,     ASK,       ASK,    REFUSE, True,    True)
RESCORE = Policy("rescore", KEEP,    LEAVE_OUT, REFUSE, KEEP,   False,   True)
MATRIX  = Policy("matrix",  ASK,     ASK,       ASK,    ASK,    True,    True)
REPLAY  = Policy("replay",  ASK,     ASK,       ASK,    ASK,    False,   True)
# fmt: on


class Stored(NamedTuple):
    """One answer in a report or a database."""

    source: str
    """Names the report or the batch that holds it."""
    key: Key
    case_name: str
    """The name that its case had then."""
    repeat: int
    request_digest: str | None
    answer: Answer
    record: Any
    """What the caller needs in order to keep it. The planner only hands it back."""
    judgements: Callable[[str], Mapping[str, Judgement]] = lambda _: {}
    """Gives what a version of the judge has decided about it, by question."""


class Source(Protocol):
    """The answers of one report or one batch."""

    def cases(self) -> Collection[Key]: ...

    def answers(self, cases: Collection[Key]) -> Iterable[Stored]: ...


class Wanted(NamedTuple):
    """Each case, as often as the experiment says. A stopping rule may want any later repeat."""

    experiment: Experiment
    input_digests: Mapping[Key, str]
    load: Callable[[Collection[Key]], Iterable[tuple[Key, Case]]]
    """Gives some of the cases in full, one at a time, since all of them may not fit in memory."""


class Decision(NamedTuple):
    key: Key
    repeat: int
    action: Action
    why: Why
    stored: Stored | None = None
    """The answer to keep."""
    refusal: str | None = None
    """For `Why.MOVED`, a sentence that names the versions."""


_Match = tuple[Key, Case, list[Stored]]


def plan_reuse(
    wanted: Wanted,
    policy: Policy,
    named: Iterable[Source],
    found: Iterable[Source] = (),
    *,
    model_version: str | None = None,
) -> Iterator[Decision]:
    """Gives one decision for each wanted run, those to keep first.

    The user chose the `named` sources, and a search came upon the `found` ones. An earlier source
    wins, and a later one is not opened once every run has its answer. `model_version` is that of
    the model's weights today, if it is known.
    """
    experiment = wanted.experiment
    # An application's old answers say nothing about today's code, so they are never sought out.
    searches = policy.searches and not experiment.calls_application
    kept: dict[Key, tuple[int, ...]] = {}
    passed_over: dict[Key, dict[int, Why]] = defaultdict(dict)
    known: dict[Key, Why] = {}
    versions = {model_version} if model_version and policy.moved is ASK else set()
    lacking = set(wanted.input_digests)

    for source in chain(named, found if searches else ()):
        allowed = frozenset(versions)
        for key in lacking.intersection(source.cases()):
            known.setdefault(key, Why.CHANGED)
        for key, case, answers in _matches(wanted, source, lacking, answered=kept):
            known[key] = Why.MISSING
            for stored in answers:
                repeat, version = stored.repeat, stored.answer.model_version
                if repeat in kept.get(key, ()) or not _wants(experiment, repeat):
                    continue
                if policy.unusable is not KEEP and not _is_usable(experiment, case, stored):
                    passed_over[key][repeat] = Why.UNUSABLE
                elif allowed and version not in allowed:
                    passed_over[key][repeat] = Why.OTHER_VERSION
                else:
                    kept[key] = _with_repeat(kept.get(key, ()), repeat)
                    versions.update(filter(None, [version]))
                    why = Why.SAME_REQUEST if stored.key == key else Why.RENAMED
                    yield Decision(key, repeat, KEEP, why, stored)
        if not experiment.stopping_rule:
            lacking = {key for key in lacking if len(kept.get(key, ())) < experiment.repeats}
        if not lacking:
            return

    refusal = mixing_fault(versions, model_version) if policy.moved is REFUSE else None
    for key in wanted.input_digests:
        has = kept.get(key, ())
        repeats = [repeat for repeat in range(experiment.repeats) if repeat not in has]
        if refusal and experiment.stopping_rule and not repeats:
            repeats = [max(has) + 1]  # the rule may ask any case again
        for repeat in repeats:
            why = passed_over.get(key, {}).get(repeat) or known.get(key, Why.NEW_CASE)
            if refusal:
                yield Decision(key, repeat, REFUSE, Why.MOVED, refusal=refusal)
            else:
                action = policy.new_case if why is Why.NEW_CASE else policy.lacking
                yield Decision(key, repeat, action, why)


def mixing_fault(kept_versions: Iterable[str], today: str | None) -> str | None:
    """Says why no new answer may join answers of these versions, if that is so."""
    versions = sorted(set(kept_versions))
    if today and (others := [version for version in versions if version != today]):
        cause = f"The model's version has moved ({others[0]} -> {today})"
    elif len(versions) > 1:
        cause = f"The stored answers are from {len(versions)} versions of the model"
    else:
        return None
    return f"{cause}, and answers from two versions give no verdict. No model was called."


def _is_usable(experiment: Experiment, case: Case, stored: Stored) -> bool:
    if experiment.calls_application and case.needs_judge:
        answer = stored.answer.given_by(experiment.provider, case.messages or ())
        known = stored.judgements(experiment.judge_version)
        questions = judge_questions(case, answer, experiment.prompt)
        if any(question.withheld and question.key not in known for question in questions):
            return False
    return can_be_scored(case, stored.answer)


def _matches(
    wanted: Wanted, source: Source, lacking: set[Key], *, answered: Collection[Key]
) -> Iterator[_Match]:
    """Pairs wanted cases with stored cases that made the same requests, each at most once.

    Two cases with one input are two samples. So a case takes its own answers first, and a case
    that lacks none still claims its match, which its twin could otherwise take for a rename.
    """
    experiment, stored_cases = wanted.experiment, source.cases()
    inputs = {wanted.input_digests[key] for key in lacking}
    unmatched = {key for key, digest in wanted.input_digests.items() if digest in inputs}
    spare = dict.fromkeys(stored_cases)

    if own := unmatched.intersection(stored_cases):
        for match in _read(experiment, source, ((k, case, k) for k, case in wanted.load(own))):
            unmatched.remove(match[0])
            del spare[match[0]]
            yield match
    if not (spare and unmatched & lacking):
        return

    # One answer of each spare case is enough to recognise it, which keeps the index small.
    by_request: dict[str | None, list[Key]] = defaultdict(list)
    repeats = set()
    for some in chunks(reversed(spare), CASES_A_READ):
        answers = _by_case(source, some)
        for first in (answers[key][0] for key in some if key in answers):
            by_request[first.request_digest].append(first.key)
            repeats.add(first.repeat)

    def renames(keys: set[Key]) -> Iterator[tuple[Key, Case, Key]]:
        for key, case in wanted.load(keys):
            digests = filter(None, (_request_digest(experiment, case, r) for r in sorted(repeats)))
            if candidates := next(filter(None, map(by_request.get, digests)), None):
                yield key, case, candidates.pop()

    for keys in filter(None, (unmatched.intersection(answered), unmatched.difference(answered))):
        yield from _read(experiment, source, renames(keys))


def _read(
    experiment: Experiment, source: Source, pairs: Iterable[tuple[Key, Case, Key]]
) -> Iterator[_Match]:
    """Gives each wanted case those answers of its stored case that are to its own requests."""
    for some in chunks(pairs, CASES_A_READ):
        answers = _by_case(source, [stored_key for *_, stored_key in some])
        for key, case, stored_key in some:
            same = [
                stored
                for stored in answers.get(stored_key, ())
                if stored.request_digest
                and stored.request_digest == _request_digest(experiment, case, stored.repeat)
            ]
            if same:
                yield key, case, same


def _by_case(source: Source, keys: Collection[Key]) -> dict[Key, list[Stored]]:
    found = defaultdict(list)
    for stored in sorted(source.answers(keys), key=lambda stored: stored.repeat):
        found[stored.key].append(stored)
    return found


@lru_cache(maxsize=1000)
def _with_repeat(repeats: tuple[int, ...], repeat: int) -> tuple[int, ...]:
    """The cache lets the cases of a large suite share one tuple."""
    return (*repeats, repeat)


def _wants(experiment: Experiment, repeat: int) -> bool:
    return repeat < experiment.repeats or bool(experiment.stopping_rule)


def _request_digest(experiment: Experiment, case: Case, repeat: int) -> str | None:
    try:
        return experiment.request_digest(case, experiment.request(case, repeat))
    except InvalidInput:  # the case lacks a field that the prompt names
        return None
