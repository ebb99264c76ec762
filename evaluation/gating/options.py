"""How a suite is to be run and compared."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evaluation.comparison.gate import Gate, check_gate
from evaluation.gating.shell import set_flags
from evaluation.suites.filters import Filter


@dataclass(frozen=True)
class GateOptions:
    allow_new_cases: bool = False
    gate: str | None = None
    alpha: float | None = None

    def __post_init__(self) -> None:
        if self.alpha is not None:
            check_gate(Gate.STRICT, self.alpha)

    @property
    def comparing(self) -> dict[str, Any]:
        """The keywords for `compare`."""
        return {key: value for key, value in vars(self).items() if value}

    def flags(self, *, gate: str | None = None, alpha: float | None = None) -> list[object]:
        """The options that decide the verdict, less those that a suite already gives."""
        return [
            *["--allow-new-cases"] * self.allow_new_cases,
            *["--gate", self.gate] * (self.gate != gate),
            *["--alpha", self.alpha] * (self.alpha != alpha),
        ]


@dataclass(frozen=True)
class RunOptions:
    gating: GateOptions = field(default_factory=GateOptions)
    resume: Path | None = None
    outputs: Path | None = None
    baseline: Path | None = None
    require_baseline: bool = False
    no_compare: bool = False
    filter: Filter = field(default_factory=Filter)
    overrides: tuple[str, ...] = ()
    """As they were typed after --set. The suite has been loaded with them."""

    @property
    def needs_baseline(self) -> bool:
        return self.require_baseline and not self.no_compare

    @property
    def source_flags(self) -> tuple[object, ...]:
        """Those that give answers in place of the model."""
        return ("--outputs", self.outputs) if self.outputs else ()

    @property
    def baseline_flags(self) -> tuple[object, ...]:
        return ("--baseline", self.baseline) if self.baseline else ()

    @property
    def override_flags(self) -> list[object]:
        return set_flags(self.overrides)
