"""The strict and the significant gate: what each decides, and how it explains itself."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from evaluation.common.errors import InvalidInput, suggest
from evaluation.common.phrases import counted, listing, percent
from evaluation.comparison.grades import lower_grades
from evaluation.comparison.results import CaseResult, Pair
from evaluation.comparison.statistics.figures import Statistics, names
from evaluation.comparison.statistics.grades import TOGETHER
from evaluation.comparison.statistics.paired import NOTABLE_SCORE_DROP
from evaluation.comparison.statistics.signflip import SignFlip
from evaluation.experiments.settings import MAX_REPEATS

DEFAULT_ALPHA = 0.05
MAX_ALPHA = 0.5
CONVINCING_REPEATS = 5
COLLAPSED_SHARE = 0.25
"""A fall this large in a pass rate or the mean score never holds, even when it cannot be proved."""
_COLLAPSE = 50

NONE_WORSE = "No case answered worse than in the baseline."
INCOMPLETE = "The gate cannot pass, because not every case could be compared."
BROKEN_CRITICAL = "never failed a critical check in the baseline and failed one"
_BROKEN_CRITICAL = f"{BROKEN_CRITICAL} in every run now"

ALPHA_SHARE = 0.1
"""The share of alpha with which chance alone may make any check look worse."""

_WHOLE = 1200  # a case's every answer, in units that the usual numbers of repeats divide
_READABLE = None, "Giving an answer that can be read"
_OWN = "", "Meeting a case's own checks"

Group = tuple[str | None, str]
"""A check's key, and its name at the start of a sentence."""


class Gate(StrEnum):
    STRICT = "strict"
    SIGNIFICANT = "significant"


class Verdict(StrEnum):
    """The answer for a gate. Unlike the outcome, it never blames the candidate for an outage."""

    HOLDS = "HOLDS"
    REGRESSED = "REGRESSED"
    NO_VERDICT = "NO_VERDICT"


WORST_FIRST = (Verdict.REGRESSED, Verdict.NO_VERDICT, None, Verdict.HOLDS)
"""None is the verdict of a run that gated nothing."""


@dataclass(frozen=True, slots=True)
class Decision:
    """`failing` names cases, and is empty unless the verdict is REGRESSED."""

    verdict: Verdict
    reasons: list[str]
    failing: Sequence[str] = ()
    summary: Sequence[str] = ()
    """Sentences that come before `reasons`, and only restate the verdict and `failing`."""


def gate_faults(gate: Any = Gate.STRICT, alpha: Any = DEFAULT_ALPHA) -> dict[str, list[str]]:
    faults = {}
    if gate not in list(Gate):
        faults["gate"] = [f"Must be 'strict' or 'significant'.{suggest(str(gate), Gate)}"]
    if not isinstance(alpha, int | float) or not 0 < alpha <= MAX_ALPHA:
        faults["alpha"] = [f"Must be a number above 0 and at most {MAX_ALPHA}."]
    return faults


def check_gate(gate: Any, alpha: Any) -> tuple[Gate, float]:
    """Validates the gate and alpha, which can be done before any model call is paid for."""
    if faults := gate_faults(gate, alpha):
        raise InvalidInput(faults)
    return Gate(gate), alpha


def decide_strict(
    statistics: Statistics, *, worse: list[str], blockers: list[str], certain: bool
) -> Decision:
    """`blockers` says what is missing or not comparable. Any one keeps a gate from holding."""
    if worse:
        reasons = ["The strict gate fails on any worse case."]
        if statistics.flaky_cases and not (certain or proof_of(statistics)):
            reasons.append(
                "Some cases are flaky, so this may be chance. The significant gate allows for that."
            )
        return Decision(
            Verdict.REGRESSED, [*reasons, *blockers], worse, listing("answered worse", worse)
        )
    if blockers:
        return Decision(Verdict.NO_VERDICT, [INCOMPLETE, *blockers])
    return Decision(Verdict.HOLDS, [], summary=[NONE_WORSE])


def decide_significant(
    statistics: Statistics,
    *,
    pairs: Sequence[Pair],
    lower: list[str],
    check_falls: list[str],
    blockers: list[str],
) -> Decision:
    """`lower` lost passes or points. `check_falls` says which checks fell too far for a pass."""
    if proof := proof_of(statistics):
        failing = [*names(statistics.worse_cases), *_critical(statistics, convincing=True)]
        if statistics.score_dropped or statistics.pass_rate_dropped:
            failing += lower
        failing += graded_lower(statistics, pairs)
        return Decision(Verdict.REGRESSED, [*proof, *_suspicions(statistics), *blockers], failing)

    doubts = doubts_about(statistics, pairs, check_falls)
    if blockers:
        return Decision(Verdict.NO_VERDICT, [INCOMPLETE, *blockers, *doubts])
    if not statistics.can_detect_regression:
        return Decision(Verdict.NO_VERDICT, [*doubts, *_too_small(statistics)])
    if doubts:
        return Decision(Verdict.NO_VERDICT, doubts)
    return Decision(Verdict.HOLDS, _holds(statistics, lower, pairs))


def doubts_about(
    statistics: Statistics, pairs: Sequence[Pair], check_falls: list[str]
) -> list[str]:
    """Lists the signs that prove no regression, and still rule out a pass."""
    doubts = [*_suspicions(statistics), *_unproved_collapse(statistics, pairs)]
    doubts = doubts or _grade_doubts(statistics, pairs)
    if check_falls and not doubts:
        return [*check_falls, "The passes and the mean score hide that, so read the answers."]
    return doubts


def score_proof(statistics: Statistics) -> list[str]:
    if not statistics.score_dropped:
        return []
    return [
        f"The mean score fell by {-(statistics.mean_difference or 0):.3g} points, which chance "
        f"alone does {percent(statistics.p_value or 0)} of the time."
    ]


def grade_proof(statistics: Statistics) -> list[str]:
    reasons = []
    for test in statistics.grades:
        reasons += [str(test)] if test.dropped else []
        apart = f"with a lower grade for {test.label} in every run, which chance does not explain"
        reasons += listing(apart, test.worse_cases)
    return reasons


def graded_lower(statistics: Statistics, pairs: Sequence[Pair]) -> list[str]:
    """The cases that `grade_proof` holds against the candidate."""
    failing = [name for test in statistics.grades for name in test.worse_cases]
    if dropped := {test.label for test in statistics.grades if test.dropped}:
        falls = ((new.name, each) for old, new in pairs for each in lower_grades(old, new))
        failing += [name for name, each in falls if dropped & {each.after.label, TOGETHER}]
    return failing


def _grade_doubts(statistics: Statistics, pairs: Sequence[Pair]) -> list[str]:
    """Falls in grades that are too large or too regular for a pass, and that no test proved."""
    if not statistics.grades:
        return []
    level = statistics.alpha * (ALPHA_SHARE if statistics.equal_repeats else 0.5)
    doubts = [
        str(test)
        for test in statistics.grades
        if test.mean_difference <= -COLLAPSED_SHARE
        or test.p_value <= level / len(statistics.grades)
    ]
    fell = [new.name for old, new in pairs if _grade_collapsed(old, new)]
    doubts += listing("with a lower grade in every run, steadily or by half the scale", fell)
    return doubts and [
        *doubts,
        "That is too much to pass and too little to prove. Read the answers.",
    ]


def _grade_collapsed(old: CaseResult, new: CaseResult) -> bool:
    """A case that began or ceased to pass is left to the tests of passes."""
    if min(old.answers, new.answers) < CONVINCING_REPEATS or bool(old.passes) != bool(new.passes):
        return False
    return any(
        all(side.lowest == side.highest for side in change) or 100 * change.difference <= -_COLLAPSE
        for change in lower_grades(old, new)
        if change.is_apart
    )


def _broke(pairs: Sequence[Pair]) -> list[str]:
    return sorted(new.name for old, new in pairs if old.passed and not new.passes)


def proof_of(statistics: Statistics) -> list[str]:
    reasons = score_proof(statistics)
    old, new = statistics.baseline_pass_rate, statistics.candidate_pass_rate
    if statistics.pass_rate_dropped and old and new:
        p_value = min(statistics.pass_rate_p_value or 0, statistics.runs_p_value or 0)
        reasons.append(
            f"The pass rate fell from {percent(old.rate)} to {percent(new.rate)}, which chance "
            f"alone does {percent(p_value)} of the time."
        )
    return [
        *reasons,
        *grade_proof(statistics),
        *listing("lost more passes than chance explains", names(statistics.worse_cases)),
        *listing(_BROKEN_CRITICAL, _critical(statistics, convincing=True)),
    ]


def _critical(statistics: Statistics, *, convincing: bool) -> list[str]:
    return [
        case.name
        for case in statistics.broken_critical_cases
        if (case.repeats >= CONVINCING_REPEATS) == convincing
    ]


def _suspicions(statistics: Statistics) -> list[str]:
    """Signs too serious for a pass, which no test can prove at the promised error rate."""
    reasons = []
    if critical := _critical(statistics, convincing=False):
        reasons += [
            *listing(_BROKEN_CRITICAL, critical),
            f"That is never a pass. Telling it from chance takes {CONVINCING_REPEATS} repeats on "
            "both sides.",
        ]
    if proof_of(statistics):
        return reasons

    # A flaky case's score swings this far by chance, so it is only named.
    collapsed = [
        case.name
        for case in statistics.score_drop_cases
        if case.repeats >= CONVINCING_REPEATS
        and case.score_difference <= -_COLLAPSE
        and not (case.baseline_passes or case.candidate_passes)
    ]
    if collapsed:
        reasons += [
            *listing(f"lost {_COLLAPSE} points or more while failing on both sides", collapsed),
            "Single cases are tested by their passes, so the gate cannot tell whether that is "
            "chance. Read the answers, and approve a new baseline if they are acceptable.",
        ]
    if statistics.p_value is not None and statistics.p_value <= statistics.alpha / 2:
        reasons.append(
            "The mean score looks lower, but the sides have different numbers of repeats, which "
            "can cause that by itself. Run both with the same repeats."
        )
    return reasons


def _unproved_collapse(statistics: Statistics, pairs: Sequence[Pair]) -> list[str]:
    broke, mended = _broke(pairs), sum(bool(new.passed and not old.passes) for old, new in pairs)
    old, new = statistics.baseline_pass_rate, statistics.candidate_pass_rate
    if old and new and round(old.rate - new.rate, 9) >= COLLAPSED_SHARE:
        fall = f"The pass rate fell from {percent(old.rate)} to {percent(new.rate)}."
    elif (points := -(statistics.mean_difference or 0)) >= 100 * COLLAPSED_SHARE:
        fall = f"The mean score fell by {points:.3g} points."
    elif broke and len(broke) - mended >= COLLAPSED_SHARE * statistics.compared_cases:
        (fall,) = listing("went from passing every run to failing every run", broke)
    else:
        return []
    return [f"{fall} That is too far to pass, and there are too few runs to tell it from chance."]


def _too_small(statistics: Statistics) -> list[str]:
    remedy = f"Use at least {statistics.cases_needed} cases"
    if statistics.repeats_needed and not statistics.can_detect_broken_case:
        remedy += f", or {counted(statistics.repeats_needed, 'repeat')} on both sides"
    return [
        f"With {counted(statistics.compared_cases, 'case')} and these baseline results, no fall "
        "in the mean score or in a case could be told from chance, so a pass would mean nothing.",
        f"{remedy}, or the strict gate. Only cases that score above 0 in the baseline can show "
        "a drop.",
    ]


def _holds(statistics: Statistics, lower: list[str], pairs: Sequence[Pair]) -> list[str]:
    broke = _broke(pairs)
    fell = [
        new.name
        for old, new in (pairs if statistics.grades else ())
        if any(change.difference <= -COLLAPSED_SHARE for change in lower_grades(old, new))
    ]
    reasons = [NONE_WORSE]
    if lower:
        reasons = [
            f"{counted(len(lower), 'case')} did worse, but no more than chance can explain when "
            f"false alarms are kept to {100 * statistics.alpha:g}%."
        ]
    if statistics.interval and statistics.interval.low < 0:
        reasons.append(
            f"A real drop of up to {-statistics.interval.low:.3g} points in the mean score cannot "
            "be ruled out."
        )
    if not statistics.can_detect_broken_case:
        remedy = f"Even {MAX_REPEATS} repeats would not catch one at this alpha."
        if statistics.repeats_needed:
            remedy = f"Catching one takes {statistics.repeats_needed} repeats on both sides."
        reasons.append(f"A single broken case could slip through. {remedy}")
    return [
        *reasons,
        *listing("went from passing every run to failing every run, which may be chance", broke),
        *listing(f"lost {COLLAPSED_SHARE} or more of a grade, which may be chance", fell),
        *listing(
            f"lost {NOTABLE_SCORE_DROP} points or more in runs that fail, which the gate cannot "
            "test case by case",
            names(statistics.score_drop_cases),
        ),
    ]


def check_falls(pairs: Sequence[Pair], alpha: float, *, cases: int = 0) -> list[str]:
    """A sentence for each fall of a check that is too large or too regular for a pass.

    It finds checks that broke in runs which fail anyway, where the other tests do not look.
    `cases` is the number of cases, if `pairs` leaves out some that always passed.
    """
    changed = [
        (old, new) for old, new in pairs if (old.checks, old.answers) != (new.checks, new.answers)
    ]
    changes = _by_group([dict(_changes(*pair)) for pair in changed])
    level = alpha * ALPHA_SHARE
    tested = {group for group, each in changes.items() if 0.5 ** len(each) <= level}
    reasons = listing(
        "with a check that always held and now never does",
        [new.name for old, new in changed if _broke_unseen(old, new)],
    )
    for group, each in changes.items():
        lost = -sum(each) / (_WHOLE * (cases or len(pairs)))
        if lost >= COLLAPSED_SHARE or (
            lost > 0 and group in tested and SignFlip(each).p_drop <= level / len(tested)
        ):
            lower = counted(sum(change < 0 for change in each), "case")
            reasons.append(f"{group[1]} fell by {100 * lost:.3g} points, in {lower}.")
    return reasons


def _changes(old: CaseResult, new: CaseResult) -> Iterator[tuple[Group, int]]:
    """How much more often each check holds."""
    if old.checks is None or new.checks is None:
        return
    failed = (*old.checks.failed, *new.checks.failed)
    for key, name in {_READABLE, *((c.key, f"One check ({c.label})") for c in failed)}:
        before, after = old.checks.holds(key, old.answers), new.checks.holds(key, new.answers)
        if change := round(_WHOLE * (after / new.answers - before / old.answers)):
            yield (key, name), change


def _by_group(cases: Sequence[dict[Group, int]]) -> dict[Group, list[int]]:
    """One change for each case. Checks that no other case shares are taken together."""
    uses = Counter(group for changes in cases for group in changes)
    groups = defaultdict(list)
    for changes in cases:
        own = [group for group in changes if uses[group] == 1 and group != _READABLE]
        for group in changes.keys() - own:
            groups[group].append(changes[group])
        if total := sum(changes[group] for group in own):
            groups[_OWN].append(max(-_WHOLE, min(total, _WHOLE)))
    return dict(sorted(groups.items(), key=lambda item: item[0][1]))


def _broke_unseen(old: CaseResult, new: CaseResult) -> bool:
    if old.passes or new.passes or min(old.answers, new.answers) < CONVINCING_REPEATS:
        return False
    return any(change == -_WHOLE for _, change in _changes(old, new))
