"""What keeps two sets of results from being compared at all."""

from dataclasses import dataclass

from evaluation.common.phrases import listing
from evaluation.comparison.results import Results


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

    def __bool__(self) -> bool:
        return bool(self.reasons)

    @property
    def changed(self) -> list[str]:
        return sorted({*self.changed_inputs, *self.changed_checks})

    @property
    def only_added(self) -> bool:
        others = self.removed or self.changed or self.ruleset_differs or self.judge_differs
        return bool(self.added) and not others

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
    )
