"""What a judge made of an answer, and asking today's judge about labelled ones."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from evaluation.calibration.rate import Stratum
from evaluation.checks.result import JUDGE, CheckResult, checks_ran, undecided
from evaluation.common.digests import short_digest
from evaluation.common.text import clip
from evaluation.common.values import as_text
from evaluation.engine.engine import Engine, EngineOptions
from evaluation.engine.run import NullRecorder, Run, Scored
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.settings import checks_under_judge, without_redacted_version
from evaluation.scoring.result import FAILED

_REASON_LENGTH = 500
_UNSET: tuple[Any, ...] = (None, "", {})


def stratum_of(status: str, checks: Sequence[CheckResult]) -> Stratum:
    """The judge passes an answer when all of its checks do, and fails it when any does."""
    if not checks_ran(checks):
        return Stratum.OTHER_CHECKS if status == FAILED else Stratum.UNDECIDED
    open_checks = [check for check in checks if not check.passed]
    failed = [c for c in open_checks if not (c.reason or "").startswith(undecided(c.target))]
    # A judge's check with no question failed for lack of the part that it was to read.
    if any(check.type != JUDGE or not check.question_key for check in failed):
        return Stratum.OTHER_CHECKS
    if failed:
        return Stratum.FAILED
    return Stratum.UNDECIDED if open_checks else Stratum.PASSED


class Decision(Struct, frozen=True):
    """What one judge, under one wording, made of one answer."""

    stratum: Stratum
    checks: str
    """The digest of all the case's checks under that judge."""
    wording: str
    """A digest of the judge, its weights and what it was asked."""
    criteria: tuple[str, ...]
    reason: str
    weights: str

    @classmethod
    def of(
        cls, status: str, results: Sequence[CheckResult], *, checks: str, judge_version: str
    ) -> "Decision":
        judged = [result for result in results if result.type == JUDGE]
        asked = sorted(
            (c.target, c.question_key or "", c.judge_model_version or "") for c in judged
        )
        stratum = stratum_of(status, results)
        if stratum is Stratum.UNDECIDED:
            reasons = [result.reason for result in results if not result.passed]
        else:
            reasons = [c.judge_reason for c in judged if c.passed == (stratum is Stratum.PASSED)]
        return cls(
            stratum,
            sys.intern(checks),
            short_digest([judge_version, asked]),
            tuple(sys.intern(str(result.expected)) for result in judged),
            clip(" ".join(dict.fromkeys(filter(None, reasons))), _REASON_LENGTH),
            sys.intern(max((weights for *_, weights in asked), default="")),
        )

    @property
    def is_the_judges(self) -> bool:
        return self.stratum in (Stratum.PASSED, Stratum.FAILED)


class Wording(Struct):
    """One judge's decisions on labelled answers, under the criteria of one time."""

    judge: str
    time: str
    """In UTC, and in ISO's form, so that it sorts."""
    decisions: dict[str, Decision]
    """By the key of the answer."""

    @property
    def criteria(self) -> list[str]:
        return list(dict.fromkeys(c for each in self.decisions.values() for c in each.criteria))


def judge_name(judge: Mapping[str, Any] | None) -> str:
    """A judge's model, and the settings that set it apart."""
    settings = dict(without_redacted_version(judge or {})) | {"pricing": None}
    model = str(settings.pop("modelName", ""))
    named = [f"{key} {as_text(value)}" for key, value in settings.items() if value not in _UNSET]
    return f"{model} ({', '.join(sorted(named))})" if named else model


class Decider(NullRecorder):
    """Puts answers through their cases' checks. A run's key is that of its answer.

    A subclass stores the judgements as they come.
    """

    def __init__(self) -> None:
        self.decisions: dict[str, Decision] = {}
        self._judge_version = ""

    def decide(self, experiment: Experiment, runs: Iterable[Run], options: EngineOptions) -> None:
        """The engine is given no run without an answer, so it can call only the judge."""
        self._judge_version = experiment.judge_version
        engine = Engine(experiment, self, options, answered=runs)
        engine.run()
        if not engine.stopped:
            engine.score_the_rest()

    def record_results(self, scored: Sequence[Scored]) -> None:
        version = self._judge_version
        for run, result in scored:
            checks = checks_under_judge(run.case, version)
            self.decisions[run.key] = Decision.of(
                result.status, result.check_results, checks=checks, judge_version=version
            )
