"""From the cases that regressed to the cause of each."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice

from evaluation.blame.application import ApplicationMixtures, observed_answers
from evaluation.blame.asking import Asker, judge_calls, with_code
from evaluation.blame.bisection import BASELINE, Count
from evaluation.blame.edits import Edit
from evaluation.blame.losses import Loss
from evaluation.blame.mixtures import Mixtures, PromptMixtures
from evaluation.blame.places import application_sources
from evaluation.blame.retracing import FirstStep, retrace
from evaluation.blame.search import ERRORED, Cause, Finding, Search, expected_answers
from evaluation.blame.suspects import Suspect
from evaluation.cases.case import Case
from evaluation.common.errors import InvalidInput
from evaluation.common.phrases import counted
from evaluation.comparison.differences import model_change
from evaluation.engine.engine import EngineOptions
from evaluation.reports.report import Report
from evaluation.suites.suite import Suite

DEFAULT_MAX_CALLS = 200
# So many cases that did not regress are read too, to learn which parts of a prompt are fixed.
_WITNESSES = 30

_MANUAL = "evalreg cannot look inside answers that were produced elsewhere."
_SERVED = "evalreg cannot look inside an HTTP application."
_UNOBSERVED = (
    "evalreg cannot look inside this application, since the {} has no recorded call for the "
    "case. Both sides must be run with `observe: true`."
)
_UNLIKE = "One side is an application and the other a model, so there is nothing between them."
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
    likely_changes: Sequence[Edit] = ()
    """Those that break other cases. This one held once without them, which is no proof."""
    step: FirstStep | None = None
    asked: bool = False
    baseline: Count = field(default_factory=Count)
    candidate: Count = field(default_factory=Count)
    """Each side's answers when it was asked again."""


@dataclass(frozen=True)
class Blame:
    cases: Sequence[BlamedCase]
    calls: int = 0
    more_calls: int | None = None
    """A limit on calls that would have told more, if this one was in the way."""
    notes: Sequence[str] = ()
    needs_bisecting: bool = False
    """Whether a cause may be in an application's code, where only its history can show more."""

    @property
    def unexplained(self) -> int:
        return sum(case.cause is Cause.UNKNOWN for case in self.cases)


def blame_regressions(
    suite: Suite,
    candidate: Report,
    baseline: Report,
    suspects: Sequence[Suspect],
    options: EngineOptions,
    *,
    max_calls: int,
    announce: Callable[[str], None],
) -> Blame:
    """Whatever stands in the way makes a case UNKNOWN. `announce` is told before any call."""
    is_application = candidate.experiment.calls_application
    if reason := _why_opaque(suite, candidate, baseline):
        return Blame(_unknown(suspects, reason), needs_bisecting=is_application and bool(suspects))
    same = {name for name, *_ in set(suite.pending.entries) & set(candidate.results.entries)}
    refused = {suspect.name: _EDITED for suspect in suspects if suspect.name not in same}
    names = {suspect.name for suspect in suspects} & same
    cases = {case.name: case for case in suite.cases() if case.name in names}
    unobserved: dict[str, str] = {}
    blame = Blame([])
    with ExitStack() as stack:
        try:
            mixtures: Mixtures | None = None
            if cases and is_application:
                wanted = [suspect.name for suspect in suspects if suspect.name in cases]
                mixtures, unobserved = _inside(suite, candidate, baseline, wanted, same, max_calls)
            elif cases:
                mixtures = PromptMixtures(suite, baseline, candidate, [*cases.values()])
            cases = {name: case for name, case in cases.items() if name not in unobserved}
            if cases:
                asked = suite if is_application else suite.giving_no_answers()
                options = stack.enter_context(with_code(asked, options))
        except InvalidInput as error:
            refused |= dict.fromkeys(cases, f"It cannot be asked again. {error}")
            cases = {}
        if cases and mixtures is not None:
            losses = [each for each in suspects if isinstance(each, Loss)]
            announce(_plan(mixtures, [*cases.values()], {each.name for each in losses}, max_calls))
            asker = Asker(mixtures, cases, options, max_calls, losses)
            blame = _search({each.name: each for each in suspects if each.name in cases}, asker)
            blame = replace(blame, notes=[*_notes(suite, candidate, baseline, blame, asker)])
    unknown = [BlamedCase(name, Cause.UNKNOWN, why) for name, why in (refused | unobserved).items()]
    is_stuck = is_application and blame.unexplained > 0 and not blame.more_calls
    needs_bisecting = bool(unobserved) or is_stuck or any(case.step for case in blame.cases)
    return replace(blame, cases=[*blame.cases, *unknown], needs_bisecting=needs_bisecting)


def _why_opaque(suite: Suite, candidate: Report, baseline: Report) -> str | None:
    sides = candidate.experiment, baseline.experiment
    if any(side.is_manual for side in sides):
        return _MANUAL
    if any(side.provider == "HTTP" for side in sides):
        return _SERVED
    if sides[0].calls_application != sides[1].calls_application:
        return _UNLIKE
    if sides[0].calls_application and not suite.experiment.calls_application:
        return "The suite no longer names an application. Run the suite again."
    return None


def _unknown(suspects: Sequence[Suspect], reason: str) -> list[BlamedCase]:
    return [BlamedCase(suspect.name, Cause.UNKNOWN, reason) for suspect in suspects]


def _inside(
    suite: Suite,
    candidate: Report,
    baseline: Report,
    suspects: Sequence[str],
    unedited: set[str],
    max_calls: int,
) -> tuple[ApplicationMixtures, dict[str, str]]:
    """Also gives the suspects that cannot be looked into, each with the reason."""
    # The calls cannot reach more cases than these.
    reached = suspects[:max_calls]
    others = sorted(unedited - set(suspects))
    names = [*reached, *islice(others, 0, None, len(others) // _WITNESSES + 1)]
    old = observed_answers(baseline, names, best=True)
    new = observed_answers(candidate, names, best=False)
    unobserved = {
        name: _UNOBSERVED.format("report" if name in old else "baseline")
        for name in reached
        if not (name in old and name in new)
    }
    if len(unobserved) == len(reached):
        unobserved = dict.fromkeys(suspects, unobserved[reached[0]]) | unobserved
    both = [name for name in names if name in old and name in new]
    sides = ({name: side[name] for name in both} for side in (old, new))
    sources = application_sources(suite, baseline.path, candidate.path)
    return ApplicationMixtures(suite, next(sides), next(sides), sources), unobserved


def _search(suspects: Mapping[str, Suspect], asker: Asker) -> Blame:
    mixtures, steps = asker.mixtures, dict[str, FirstStep | None]()

    def code_or_drift(name: str) -> Finding:
        if not isinstance(mixtures, ApplicationMixtures):
            return Finding(Cause.DRIFT)
        if name not in mixtures.baseline:
            return Finding(Cause.UNKNOWN, _UNOBSERVED.format("baseline or the report"))
        finding, steps[name] = retrace(name, suspects[name], mixtures, asker)
        return finding

    search = Search(
        len(mixtures),
        lambda name, mixture, times: asker.count(suspects[name], name, mixture, times),
        mixtures.valid,
        lambda: (asker.max_calls - asker.calls) / asker.calls_an_answer,
        code_or_drift,
    )
    found = search.run({name: suspect.approved for name, suspect in suspects.items()})
    edits = cache(mixtures.edits)
    blamed = [
        BlamedCase(
            name,
            each.cause,
            f"{ERRORED} {asker.errors.get(name, '')}" if each.reason == ERRORED else each.reason,
            edits(each.culprit),
            each.undoing_fixes,
            edits(each.also),
            edits(each.likely),
            steps.get(name),
            name in asker.asked,
            search.seen[name, BASELINE],
            search.seen[name, search.candidate],
        )
        for name, each in found.items()
    ]
    if not (asker.ran_out or any(each.likely for each in found.values())):
        return Blame(blamed, asker.calls)
    enough = 1.5 * expected_answers(len(found), len(mixtures)) * asker.calls_an_answer
    return Blame(blamed, asker.calls, max(2 * asker.max_calls, DEFAULT_MAX_CALLS, round(enough)))


def _plan(mixtures: Mixtures, cases: Sequence[Case], lost: set[str], max_calls: int) -> str:
    if isinstance(mixtures, PromptMixtures):
        steps = 2 if mixtures.candidate.prompt.tools else 1
        sides = mixtures.baseline, mixtures.candidate
        models = dict.fromkeys(f"{e.model_name} ({e.endpoint or e.provider})" for e in sides)
        asking = f"Asking {' and '.join(models)}."
    else:
        steps = mixtures.most_steps(cases[0], mixtures.experiment(BASELINE))
        asking = "Running the application, with its real tools."
    an_answer = steps + sum(judge_calls(case, lost=case.name in lost) for case in cases) / len(
        cases
    )
    # A conversation is taken to last about three turns, each with a call of the user's model.
    an_answer += (2 * steps + 4) * sum(case.needs_user for case in cases) / len(cases)
    expected = min(round(expected_answers(len(cases), len(mixtures)) * an_answer), max_calls)
    return (
        f"Expecting about {counted(expected, 'call')}, and stopping at {max_calls}, for "
        f"{counted(len(cases), 'case')} and {counted(len(mixtures), 'change')}. {asking}"
    )


def _notes(
    suite: Suite, candidate: Report, baseline: Report, blame: Blame, asker: Asker
) -> Iterator[str]:
    causes = {case.cause for case in blame.cases}
    if suite.experiment.version != candidate.experiment.version:
        yield "The suite's prompt has changed since this report. These findings are the report's."
    old, new = baseline.results.model_versions, candidate.results.model_versions
    same_name = baseline.experiment.model_name == candidate.experiment.model_name
    if same_name and old and new and set(old) != set(new):
        yield f"The weights under the model's name changed: {old[0]} -> {', '.join(new)}."
    if Cause.DRIFT in causes and candidate.experiment.pairwise:
        yield "Where a case lost, the approved answer may instead be one that is hard to match."
    if Cause.DRIFT in causes and suite.experiment.judge:
        yield "Where a judge's check broke, it may be the judge that drifted."
    if Cause.NOISE in causes and (candidate.experiment.run_config or {}).get("seed") is not None:
        yield "These answers had other seeds. The suite's own may give the same bad luck again."
    if Cause.NOISE in causes and candidate.experiment.calls_application:
        yield "This ran the code as it is now. If that has changed since the report, run it again."
    if Cause.DRIFT in causes:
        yield from model_change(baseline.results.reply_models, asker.baseline_models)
