"""What `decide` is told beside the two sides, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from msgspec import Struct

from evaluation.common.text import clean_text
from evaluation.comparison.cases import CaseComparison
from evaluation.comparison.compare import Comparison
from evaluation.comparison.gate import Verdict
from evaluation.comparison.metrics import HeldThreshold

EXIT_UNDECIDED = 3
"""The exit code of any command that could not reach its answer."""
_EXIT_CODES = {None: 0, Verdict.HOLDS: 0, Verdict.REGRESSED: 1, Verdict.NO_VERDICT: EXIT_UNDECIDED}


class Stored(Struct, frozen=True):
    """Both sides were run earlier, and are only being compared."""


class Planned(Struct, frozen=True):
    """No call has been made. There is a verdict only if no call could change it."""

    asks_again: bool = False
    """Whether the run would use `repeats: auto`."""
    not_resumed: tuple[str, str] | None = None
    """The report whose answers cannot be kept, and why."""
    lacks_rivals: bool = False
    """Whether a pairwise verdict needs the baseline's answers, and it has none."""


class DryRun(Struct, frozen=True):
    """The suite was only checked."""

    calls: int
    setup_faults: Sequence[str] = ()
    """Faults that are only named, since a job that checks a suite may have no keys."""
    unknown_figures: Sequence[str] = ()
    """Why a run would not know the figure of a threshold."""


class Kept(NamedTuple):
    """The answers that a run took from an earlier one."""

    source: str
    answers: int
    out_of: int
    of_application: bool = False
    called_for_gated_case: bool = True


class Ran(Struct, frozen=True):
    """The suite has just been run."""

    can_blame: bool = True
    """Whether both sides' models can be asked again."""
    kept: Kept | None = None
    replay_notes: Sequence[str] = ()
    """Under `--replay`, why calls were not replayed."""


class Stopped(Struct, frozen=True):
    """The command was stopped before it reached this suite."""


class Unclaimed(Struct, frozen=True):
    """The results are a baseline whose suite is gone."""


class Refreshed(Struct, frozen=True):
    """A baseline was brought up to today's cases."""

    kept: int
    asked: int
    notes: Sequence[str] = ()
    worse: Sequence[str] = ()
    """The unchanged cases that today's application was asked again, and did worse on."""


class Rescored(Struct, frozen=True):
    """Stored answers were scored under today's checks."""

    answers: int
    notes: Sequence[str] = ()
    undecided: bool = False
    """Whether the checks could not decide an answer, as when the judge is down."""


Occasion = Stored | Planned | DryRun | Ran | Stopped | Unclaimed | Refreshed | Rescored


@dataclass(frozen=True)
class Policy:
    """How two sides are to be judged, and what else is known of the candidate's run."""

    occasion: Occasion = field(default_factory=Stored)
    gate: str | None = None
    """The gate is strict by default, unless the candidate's stopping rule has its own."""
    alpha: float | None = None
    allow_new_cases: bool = False
    baseline_required: bool = False
    baseline_sought: str | None = None
    """Where the baseline was looked for. None if no comparison was wanted."""
    stop_reasons: Sequence[str] = ()
    """Why the candidate's run ended early, if it did."""


class Action(StrEnum):
    """The kinds of next step. Each entrance spells them in its own way."""

    RUN = "RUN"
    RUN_AGAIN = "RUN_AGAIN"
    RUN_AFRESH = "RUN_AFRESH"
    RUN_EVERY_CASE = "RUN_EVERY_CASE"
    FINISH = "FINISH"
    ALLOW_NEW_CASES = "ALLOW_NEW_CASES"
    ALLOW_MORE_CALLS = "ALLOW_MORE_CALLS"
    BE_STRICT = "BE_STRICT"
    ENLARGE_BASELINE = "ENLARGE_BASELINE"
    REFRESH = "REFRESH"
    RESCORE = "RESCORE"
    TOP_UP = "TOP_UP"
    BLAME = "BLAME"
    JUDGE = "JUDGE"
    APPROVE = "APPROVE"


@dataclass(frozen=True)
class NextStep:
    action: Action
    purpose: str
    """The words that lead up to the command, without the colon."""
    arguments: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Ruling:
    """The verdict, with all that explains it. Only `decide` makes one."""

    verdict: Verdict | None
    """The verdict is None when nothing was gated and nothing went wrong."""
    headline: str
    reasons: Sequence[str] = ()
    steps: Sequence[NextStep] = ()
    comparison: Comparison | None = None
    thresholds: Sequence[HeldThreshold] = ()
    ran: bool = True
    """Whether any case was run before this ruling."""

    @property
    def label(self) -> str:
        return self.headline.partition(": ")[0]

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self.verdict]

    def as_said(self) -> dict[str, Any]:
        """What a registry is told. A reason may quote a file's name, which need not be Unicode."""
        reasons = [*map(clean_text, self.reasons)]
        return {"verdict": self.verdict, "headline": clean_text(self.headline), "reasons": reasons}

    @property
    def compared(self) -> Comparison:
        """The comparison, for a caller who gave a baseline."""
        assert self.comparison is not None
        return self.comparison

    @property
    def regressed(self) -> Sequence[CaseComparison]:
        """The cases that the verdict holds against the candidate."""
        regressed = self.verdict is Verdict.REGRESSED
        return self.comparison.failing if self.comparison and regressed else ()

    @property
    def only_missed(self) -> bool:
        """Whether a threshold failed the gate, and no case did."""
        return self.verdict is Verdict.REGRESSED and not self.regressed


def without_label(headline: str) -> str:
    """What a headline says after its label. "MISSED" is its sentence's verb, so it stays."""
    label, _, said = headline.partition(": ")
    return f"missed {said}" if label == "MISSED" else said
