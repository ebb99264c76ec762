"""Which sentences and tools could be removed from a prompt without any case noticing."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from evaluation.blame.asking import Asker, with_code
from evaluation.blame.bisection import BASELINE, MOST_ERRORS, Count, Halted, Mixture
from evaluation.blame.edits import TEXTS, Edit
from evaluation.blame.guards import Guards
from evaluation.blame.parts import ApplicationParts, PromptParts
from evaluation.cases.case import Case
from evaluation.common.phrases import counted, listing
from evaluation.comparison.checks import added_up, counts_of_failure
from evaluation.comparison.grades import Graded, folded_grades, grade_changes
from evaluation.comparison.results import RunScore
from evaluation.engine.engine import EngineOptions
from evaluation.engine.run import Scored
from evaluation.suites.suite import Suite

DEFAULT_MAX_CALLS = 500
# A check that fails so often in a row under the whole prompt is taken to fail anyway.
_ALWAYS = 6


class Status(StrEnum):
    UNTESTED = "UNTESTED"
    UNKNOWN = "UNKNOWN"
    GUARDED = "GUARDED"


@dataclass(frozen=True)
class Part:
    edit: Edit
    """Its `after` is the sentence, or the tool's definition."""
    status: Status
    case: str | None = None
    """A case that notices when the part is removed."""
    reason: str | None = None
    """Why it is not known whether one does."""


@dataclass(frozen=True)
class Coverage:
    parts: Sequence[Part]
    calls: int
    ran_out: bool
    notes: Sequence[str]

    @property
    def is_complete(self) -> bool:
        return bool(self.parts) and all(part.status is not Status.UNKNOWN for part in self.parts)


def find_coverage(
    suite: Suite, options: EngineOptions, *, max_calls: int, announce: Callable[[str], None]
) -> Coverage:
    """Raises InvalidInput if the suite's code cannot start. `announce` is told before any call."""
    cases = {case.name: case for case in suite.cases()}
    is_application = suite.experiment.calls_application
    parts = ApplicationParts(suite) if is_application else PromptParts(suite)
    size, limit = counted(len(cases), "case"), f"Stopping at {counted(max_calls, 'call')}."
    if is_application:
        announce(f"Running the application, with its real tools, on {size}. {limit}")
    else:
        answers = 4 * len(cases) * (2 if suite.experiment.prompt.tools else 1)
        announce(
            f"Expecting about {answers:,} answers for {size} and "
            f"{counted(len(parts), 'part')}, and 20 more for each part that is guarded. {limit}"
        )
    with with_code(suite, options) as started:
        asker = Asker(parts, cases, started, max_calls)
        noticing = _Noticing(asker)
        unseen = _watch(parts, cases, asker) if isinstance(parts, ApplicationParts) else {}
        edits = dict(enumerate(parts.edits(frozenset(range(len(parts))))))
        texts = [number for number, edit in edits.items() if edit.field in TEXTS]
        guards = Guards([texts, sorted(edits.keys() - texts)], noticing.ask)
        guards.run([name for name in cases if name not in unseen])
    open_for_all = guards.halted or next(iter(unseen.values()), None)
    found = [_part(number, edit, guards, asker, open_for_all) for number, edit in edits.items()]
    notes = [*noticing.notes(), *([open_for_all] if open_for_all and not found else [])]
    return Coverage(found, asker.calls, asker.ran_out, notes)


def _part(number: int, edit: Edit, guards: Guards, asker: Asker, open_for_all: str | None) -> Part:
    if case := guards.guards.get(number):
        return Part(edit, Status.GUARDED, case)
    reason = open_for_all
    if case := guards.errored.get(number):
        reason = f"'{case}' gave errors, which are no evidence. {asker.errors.get(case, '')}"
    elif case := guards.flaky.get(number):
        reason = f"'{case}' is too flaky to tell whether it notices."
    return Part(edit, Status.UNKNOWN if reason else Status.UNTESTED, reason=reason)


def _watch(parts: ApplicationParts, cases: Mapping[str, Case], asker: Asker) -> dict[str, str]:
    """Asks each case once to see its prompts. Gives those that were not seen, and why."""
    unseen = {}
    for name in cases:
        try:
            if 2 * asker.calls > asker.max_calls:
                asker.ran_out = True
                raise Halted(
                    f"The limit of {counted(asker.max_calls, 'call')} is too low for every case."
                )
            tries = (asker.answers(name, BASELINE, 1) for _ in range(MOST_ERRORS))
            if (scored := next(filter(None, tries), None)) and scored[0].run.answer:
                parts.answers[name] = scored[0].run.answer
            else:
                unseen[name] = f"'{name}' could not be watched. {asker.errors[name]}"
        except Halted as halt:
            unseen[name] = str(halt)
    parts.read(cases)
    return unseen


class _Noticing:
    """A case notices when it fails a check that it can pass under the whole prompt.

    An application also notices by an error, as when its code cannot parse the model's reply.
    """

    def __init__(self, asker: Asker) -> None:
        self._asker = asker
        self._excused: dict[str, set[str | None]] = {}
        """The checks that each case fails anyway. None stands for an answer that none can read."""
        self._whole: dict[str, Graded] = {}
        """Each such case's grades under the whole prompt."""

    def ask(self, name: str, mixture: Mixture, times: int) -> Count:
        earlier = self._asker.crashes
        count = self._asker.count(self, name, mixture, times)
        crashes = min(self._asker.crashes - earlier, times - count.answers)
        # An outage would fail the whole prompt too.
        if crashes and mixture and self._asker.answers(name, BASELINE, 1):
            return count.plus(Count(failed=crashes))
        return count

    def holds(self, scored: Scored) -> bool | None:
        graded = RunScore.of(scored.result).graded
        if scored.result.passed and not graded.grades:
            return True
        name = scored.run.key
        if name not in self._excused and (always := self._always_failed(name)) is not None:
            self._excused[name] = always
        if (excused := self._excused.get(name)) is None:
            return None
        if any(change.is_apart for change in grade_changes(self._whole[name], graded)):
            return False
        return None in excused or _failed(scored) <= excused

    def notes(self) -> Iterator[str]:
        always = (name for name, excused in self._excused.items() if excused)
        failing = sorted(name for name in always if not self._whole[name].grades)
        for sentence in listing("failed even with the whole prompt", failing):
            yield f"{sentence} A check that fails anyway guards nothing."

    def _always_failed(self, name: str) -> set[str | None] | None:
        """Gives None if there were errors in place of answers."""
        failures, runs = [], []
        for _ in range(_ALWAYS):
            if not (answers := self._asker.answers(name, BASELINE, 1)):
                return None
            failures.append(_failed(answers[0]))
            runs.append(RunScore.of(answers[0].result).graded)
            if not (set.intersection(*failures) or runs[-1].grades):
                break
        checks = added_up([run.checks for run in runs])
        self._whole[name] = Graded(folded_grades(runs), checks, len(runs))
        return set.intersection(*failures)


def _failed(scored: Scored) -> set[str | None]:
    if scored.result.passed:
        return set()
    return {check.key for check in counts_of_failure(scored.result.check_results).failed} or {None}
