"""From a comparison to the cause of each regression."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from evaluation.blame.asking import Asker, Mixtures, Suspect, judge_calls, suspects_of
from evaluation.blame.changes import Edit
from evaluation.blame.search import BASELINE, ERRORED, Cause, Count, Search, expected_answers
from evaluation.cases.case import Case
from evaluation.common.errors import InvalidInput
from evaluation.common.phrases import counted
from evaluation.comparison.compare import Comparison
from evaluation.comparison.differences import model_change
from evaluation.engine.engine import EngineOptions
from evaluation.experiments.settings import MANUAL
from evaluation.reports.report import Report
from evaluation.suites.suite import Suite
from providers import APPLICATIONS

DEFAULT_MAX_CALLS = 200

_OPAQUE = {
    **dict.fromkeys(APPLICATIONS, "evalreg cannot look inside an application or a function."),
    MANUAL: "evalreg cannot look inside answers that were produced elsewhere.",
}
_EDITED = "The suite no longer has this case as the report had it. Run the suite again."


@dataclass(frozen=True)
class BlamedCase:
    name: str
    cause: Cause
    reason: str = ""
    """Why the cause is unknown."""
    changes: Sequence[Edit] = ()
    undoing_fixes: bool | None = None
    other_changes: Sequence[Edit] = ()
    """Other changes that break the case, even without `changes`."""
    baseline: Count = field(default_factory=Count)
    candidate: Count = field(default_factory=Count)
    """Each side's answers when it was asked again."""


@dataclass(frozen=True)
class Blame:
    cases: Sequence[BlamedCase]
    calls: int = 0
    ran_out: bool = False
    """Whether more calls could have told more."""
    notes: Sequence[str] = ()

    @property
    def unexplained(self) -> int:
        return sum(case.cause is Cause.UNKNOWN for case in self.cases)


def blame_regressions(
    suite: Suite,
    candidate: Report,
    baseline: Report,
    comparison: Comparison,
    options: EngineOptions,
    *,
    max_calls: int,
    announce: Callable[[str], None],
) -> Blame:
    """Whatever stands in the way makes a case UNKNOWN. `announce` is told before any call."""
    suspects = suspects_of(comparison)
    for report in (candidate, baseline):
        if reason := _OPAQUE.get(report.experiment.provider):
            return Blame(_unknown(suspects, reason))
    same = set(suite.pending.entries) & set(candidate.results.entries)
    names = {suspect.name for suspect in suspects} & {name for name, *_ in same}
    edited = _unknown([each for each in suspects if each.name not in names], _EDITED)
    if not (suspects := [each for each in suspects if each.name in names]):
        return Blame(edited)

    cases = {case.name: case for case in suite.cases() if case.name in names}
    with ExitStack() as stack:
        try:
            mixtures = Mixtures(suite, baseline, candidate, [*cases.values()])
            if code := suite.giving_no_answers().code:
                started = stack.enter_context(code.started(options.environment.shell))
                options = replace(options, code=started)
        except InvalidInput as error:
            return Blame([*_unknown(suspects, f"It cannot be asked again. {error}"), *edited])
        announce(_plan(mixtures, [*cases.values()], max_calls))
        asker = Asker(mixtures, {s.name: (cases[s.name], s) for s in suspects}, options, max_calls)
        blamed = list(_search(mixtures, suspects, asker))
    causes = {case.cause for case in blamed}
    notes = list(_notes(suite, candidate, baseline, mixtures, causes))
    if Cause.DRIFT in causes:
        notes += model_change(baseline.results.reply_models, asker.baseline_models)
    return Blame([*blamed, *edited], asker.calls, asker.ran_out, notes)


def _unknown(suspects: Sequence[Suspect], reason: str) -> list[BlamedCase]:
    return [BlamedCase(suspect.name, Cause.UNKNOWN, reason) for suspect in suspects]


def _search(mixtures: Mixtures, suspects: Sequence[Suspect], asker: Asker) -> Iterator[BlamedCase]:
    search = Search(len(mixtures.changes), asker.ask, mixtures.valid)
    found = search.run({suspect.name: suspect.approved for suspect in suspects})
    for name, each in found.items():
        yield BlamedCase(
            name,
            each.cause,
            f"{ERRORED} {asker.errors[name]}" if each.reason == ERRORED else each.reason,
            mixtures.changes.edits(each.culprit),
            each.undoing_fixes,
            mixtures.changes.edits(each.also),
            search.seen[name, BASELINE],
            search.seen[name, search.candidate],
        )


def _plan(mixtures: Mixtures, cases: Sequence[Case], max_calls: int) -> str:
    steps = 2 if mixtures.candidate.prompt.tools else 1
    an_answer = steps + sum(map(judge_calls, cases)) / len(cases)
    expected = round(expected_answers(len(cases), len(mixtures.changes)) * an_answer)
    sides = mixtures.baseline, mixtures.candidate
    models = dict.fromkeys(f"{e.model_name} ({e.endpoint or e.provider})" for e in sides)
    return (
        f"Expecting about {counted(expected, 'call')}, and stopping at {max_calls}, for "
        f"{counted(len(cases), 'case')} and {counted(len(mixtures.changes), 'change')}. "
        f"Asking {' and '.join(models)}."
    )


def _notes(
    suite: Suite, candidate: Report, baseline: Report, mixtures: Mixtures, causes: set[Cause]
) -> Iterator[str]:
    if suite.experiment.version != candidate.experiment.version:
        yield "The suite's prompt has changed since this report. These findings are the report's."
    old, new = baseline.results.model_versions, candidate.results.model_versions
    same_name = mixtures.baseline.model_name == mixtures.candidate.model_name
    if same_name and old and new and set(old) != set(new):
        yield f"The weights under the model's name changed: {old[0]} -> {', '.join(new)}."
    if Cause.DRIFT in causes and mixtures.candidate.judge:
        yield "Where a judge's check broke, it may be the judge that drifted."
    if Cause.NOISE in causes and (mixtures.candidate.run_config or {}).get("seed") is not None:
        yield "These answers had other seeds. The suite's own may give the same bad luck again."
