"""What the course of a run means for the gate, and for the statistics beside it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from evaluation.common.phrases import counted, listing, percent
from evaluation.comparison.gate import (
    BROKEN_CRITICAL,
    CONVINCING_REPEATS,
    INCOMPLETE,
    Decision,
    Verdict,
    check_falls,
    doubts_about,
    grade_proof,
    score_proof,
)
from evaluation.comparison.grades import has_floor, lower_grades
from evaluation.comparison.results import ERROR, PENDING, CaseResult
from evaluation.comparison.sequential.course import (
    GRADE_SHARE,
    LOOK_SHARES,
    LOOKS,
    SCORE_SHARE,
    Course,
    GradeSuspect,
    Suspect,
    first_runs,
    has_steady_check,
)
from evaluation.comparison.statistics import Statistics, measure
from evaluation.comparison.statistics.counts import Table, pooled_p_drop
from evaluation.comparison.statistics.figures import CaseChange
from evaluation.comparison.statistics.grades import moved_grades
from evaluation.comparison.statistics.paired import changes_of, critical_check_broke


def decide_sequential(
    course: Course, statistics: Statistics, blockers: list[str]
) -> tuple[Decision, Statistics]:
    """`statistics` are of the first runs. Their findings are replaced by the procedure's own."""
    alpha, pairs = course.rule.alpha, []
    if course.rate_dropped or course.looks == LOOKS:
        pairs = [(old, first_runs(new, course.looks)) for old, new in course.pairs]
    # `measure` gives the mean score half of its alpha, and the grades at most the other half.
    share = GRADE_SHARE if moved_grades(pairs) else SCORE_SHARE
    last = measure(pairs if course.looks == LOOKS else (), 2 * share * alpha)
    critical = [each for each in course.cleared if _broke_critical(each)]
    statistics = replace(
        statistics,
        score_dropped=last.score_dropped,
        pass_rate_dropped=course.rate_dropped,
        worse_cases=_changes(course.broken),
        better_cases=[],
        grades=last.grades,
        flaky_cases=_flaky(course),
        broken_critical_cases=_changes(filter(_broke_critical, (*course.broken, *critical))),
        can_detect_regression=_can_detect(course),
        can_detect_broken_case=any(
            has_steady_check(old) or has_floor(old) for old, _ in course.pairs
        ),
        repeats_needed=None,
    )

    if proof := [*_proof(course), *score_proof(last), *grade_proof(last)]:
        failing = _names([*course.broken, *course.unsettled])
        failing += [new.name for old, new in pairs if _did_worse(old, new)]
        return Decision(Verdict.REGRESSED, [*proof, *blockers], failing), statistics
    if blockers:
        return Decision(Verdict.NO_VERDICT, [INCOMPLETE, *blockers]), statistics
    doubts = [
        *_unfinished(course),
        *listing(f"{BROKEN_CRITICAL} {CONVINCING_REPEATS} times in a row", _names(critical)),
        *([] if statistics.can_detect_regression else [_TOO_SMALL]),
    ]
    if pairs:
        settled = replace(last, broken_critical_cases=[], worse_cases=[], pass_rate_dropped=False)
        doubts += doubts_about(settled, pairs, check_falls(pairs, alpha))
    if doubts:
        return Decision(Verdict.NO_VERDICT, doubts), statistics
    failed = (each for each in course.cleared if not isinstance(each, GradeSuspect))
    slow = _names(each for each in failed if each.streak >= CONVINCING_REPEATS)
    reasons = [
        f"Nothing fell beyond chance when false alarms are kept to {100 * alpha:g}%.",
        *listing(f"newly failed {CONVINCING_REPEATS} times or more before recovering", slow),
    ]
    return Decision(Verdict.HOLDS, reasons), statistics


_TOO_SMALL = (
    "No check always held in the baseline, and too few runs passed for a fall to be told from "
    "chance, so a pass would mean nothing. Add cases that pass."
)


def _proof(course: Course) -> list[str]:
    kinds = defaultdict(list)
    for suspect in course.broken:
        kinds[_how_it_broke(suspect)].append(suspect)
    reasons = [
        reason
        for what, alike in sorted(kinds.items())
        for reason in listing(
            f"{what} {min(s.streak for s in alike)} times in a row", _names(alike)
        )
    ]
    if course.broken:
        reasons += listing("also newly failing, and not asked further", _names(course.unsettled))
    if course.rate_dropped:
        reasons.append(
            f"Over {counted(course.looks, 'run')} of each case, fewer passed than in the "
            f"baseline. Chance alone gives so few {percent(course.p_value)} of the time."
        )
    return reasons


def _how_it_broke(suspect: Suspect) -> str:
    if isinstance(suspect, GradeSuspect):
        return "with a grade below the baseline's lowest"
    if suspect.old.passed:
        return "never failed in the baseline and now failed"
    return "with a check that always held and now failed"


def _unfinished(course: Course) -> list[str]:
    if course.capped:
        limit = f"The next runs would pass maxCalls ({course.rule.max_calls:,})"
        reason = f"{limit}, and the verdict is still in doubt."
    elif course.wanted:
        reason = "The run stopped while the verdict was still in doubt."
    else:
        return []
    return [reason, *listing("newly failing in every run so far", _names(course.unsettled))]


def _can_detect(course: Course) -> bool:
    if any(has_steady_check(old) or has_floor(old) for old, _ in course.pairs):
        return True
    collapse = Counter(Table(old.passes, old.answers, 0, LOOKS) for old, _ in course.pairs)
    return bool(collapse) and pooled_p_drop(collapse) <= course.rule.alpha * LOOK_SHARES[-1]


def _did_worse(old: CaseResult, new: CaseResult) -> bool:
    fewer_passes = new.passes * old.answers < old.passes * new.answers
    return fewer_passes or (new.score or 0) < (old.score or 0) or bool(lower_grades(old, new))


def _broke_critical(suspect: Suspect) -> bool:
    if suspect.streak < CONVINCING_REPEATS:
        return False
    return critical_check_broke(suspect.old, first_runs(suspect.new, CONVINCING_REPEATS))


def _flaky(course: Course) -> list[CaseChange]:
    pairs = ((old, every_run(new)) for old, new in course.pairs)
    return changes_of(pair for pair in pairs if any(0 < c.passes < c.answers for c in pair))


def every_run(case: CaseResult) -> CaseResult:
    """The case with its later runs counted. It says what happened, and estimates nothing."""
    if not case.later:
        return case
    runs = [run for run in (case.run(0), *case.later) if run.status not in (PENDING, ERROR)]
    return case.with_runs(runs, len(runs))


def _changes(suspects: Iterable[Suspect]) -> list[CaseChange]:
    return changes_of((each.old, every_run(each.new)) for each in suspects)


def _names(suspects: Iterable[Suspect]) -> list[str]:
    return sorted({each.new.name for each in suspects})
