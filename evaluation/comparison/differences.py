"""What keeps two sets of results from being compared, and what can be bridged.

A partial run is compared with the baseline's part, and can show a regression but never a pass.
Results of an older ruleset are carried over when today's would have given the very same.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from evaluation.cases.case import rubric_version
from evaluation.common.phrases import counted, listing
from evaluation.common.text import clip
from evaluation.comparison.results import CaseResult, Results
from evaluation.experiments.usage import Usage
from evaluation.scoring.score import RULESET_VERSION


@dataclass(frozen=True, slots=True)
class Differences:
    """How a set of cases differs from a baseline's, by name. False when it does not."""

    added: list[str]
    removed: list[str]
    changed_inputs: list[str]
    changed_checks: list[str]
    ruleset_differs: bool
    rubric_differs: bool
    judge_differs: bool
    """The judge has the same settings, and other weights under its name."""
    pairwise_dropped: bool = False

    def __bool__(self) -> bool:
        return bool(self.reasons)

    @property
    def changed(self) -> list[str]:
        return sorted({*self.changed_inputs, *self.changed_checks})

    @property
    def only_added(self) -> bool:
        others = self.removed or self.changed or self.ruleset_differs or self.judge_differs
        return bool(self.added) and not (others or self.pairwise_dropped)

    @property
    def reasons(self) -> list[str]:
        reasons = [
            *listing("added", self.added),
            *listing("removed", self.removed),
            *listing("with a changed input", self.changed_inputs),
            *listing("with changed checks", self.changed_checks),
        ]
        if reasons or self.rubric_differs:
            reasons.insert(0, "The rubricVersion differs: the cases are not the same.")
        if self.ruleset_differs:
            reasons.append("The rulesetVersion differs: the scoring rules are not the same.")
        if self.judge_differs:
            reasons.append("The judge changed: its server has other weights under that name.")
        if self.pairwise_dropped:
            reasons.append("The baseline has `pairwise`, and the candidate no longer does.")
        return reasons


def version_differences(baseline: Results, candidate: Results) -> Differences:
    """Uses only names and digests, so a run can be refused before it calls the model."""
    old = {case.name: case for case in baseline.cases}
    new = {case.name: case for case in candidate.cases}
    kept = sorted(name for name in old if name in new)
    return Differences(
        added=sorted(name for name in new if name not in old),
        removed=sorted(name for name in old if name not in new),
        changed_inputs=[n for n in kept if old[n].input_digest != new[n].input_digest],
        changed_checks=[n for n in kept if old[n].checks_digest != new[n].checks_digest],
        ruleset_differs=candidate.ruleset_version != baseline.ruleset_version,
        rubric_differs=candidate.rubric_version != baseline.rubric_version,
        judge_differs=bool(baseline.judge_versions and candidate.judge_versions)
        and set(baseline.judge_versions) != set(candidate.judge_versions),
        pairwise_dropped=bool(baseline.pairwise and not candidate.pairwise),
    )


def narrowed(baseline: Results, candidate: Results) -> Results:
    """The baseline's results for the cases that a partial candidate has."""
    if not candidate.partial_of:
        return baseline
    names = {case.name for case in candidate.cases}
    cases = [case for case in baseline.cases if case.name in names]
    if len(cases) == len(baseline.cases):
        return baseline
    rubric = rubric_version((case.name, case.input_digest, case.checks_digest) for case in cases)
    return replace(baseline, cases=cases, rubric_version=rubric, usage=Usage())


def partial_reasons(results: Results) -> list[str]:
    if not results.partial_of:
        return []
    ran = f"{len(results.cases):,} of {counted(results.partial_of, 'case')}"
    return [f"The run is partial: {ran}, and no thresholds. It cannot be approved."]


def replay_reasons(results: Results) -> list[str]:
    if not (replayed := results.replayed):
        return []
    share = f"{replayed.calls:,} of {counted(replayed.out_of, 'model call')}"
    return [
        f"Replayed {share} from the baseline. Those cannot show drift in the model, or latency."
    ]


def model_change(old: Collection[str], new: Collection[str]) -> list[str]:
    """Says that the replies name another model than the baseline's did, if both named one."""
    if not (old and new) or set(new) <= set(old):
        return []
    before, after = (clip(", ".join(sorted(names)), 300) for names in (old, new))
    return [f"The model that the replies name changed: {before} -> {after}."]


def is_older(ruleset_version: str) -> bool:
    """All rulesets have the same prompt frames. One that changes them must give False here."""
    return ruleset_version.isdecimal() and int(ruleset_version) < int(RULESET_VERSION)


def carried_over(results: Results, rescored: Sequence[CaseResult], side: str) -> Results:
    """`rescored` has the same cases under today's rules. If any differs, the version stays."""
    pairs = zip(results.cases, rescored, strict=True)
    if corrected := sorted(old.name for old, new in pairs if _summary(old) != _summary(new)):
        what = f"in the {side} with a result that ruleset {RULESET_VERSION} corrects"
        return replace(results, notes=listing(what, corrected))
    note = (
        f"The {side} is from ruleset {results.ruleset_version}. Its answers were scored again "
        f"under ruleset {RULESET_VERSION}, and every result is the same."
    )
    return replace(results, ruleset_version=RULESET_VERSION, cases=rescored, notes=[note])


def with_violations(results: Results, rescored: Sequence[CaseResult]) -> Results:
    """Keeps an older ruleset's results, and takes from `rescored` what today's finds in them."""

    def completed(old: CaseResult, new: CaseResult) -> CaseResult:
        checks = new.checks if old.checks is None else old.checks
        return replace(old, checks=checks, violations=new.all_violations)

    return replace(results, cases=list(map(completed, results.cases, rescored)))


def _summary(case: CaseResult) -> tuple[object, ...]:
    later = [(run.status, run.score, run.critical_failure) for run in case.later]
    counts = case.runs, case.passes, case.errors, case.critical_failures
    return case.status, case.score, counts, later
