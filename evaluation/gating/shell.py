"""The options of a gate, and the command lines that repeat them for the user to paste."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evaluation.comparison.gate import Gate, check_gate
from evaluation.suites.choosing import Filter


def command(*words: object) -> str:
    """An `evalreg` command line that can be pasted into a shell."""
    return shlex.join(["evalreg", *(f"./{w}" if _looks_like_a_flag(w) else str(w) for w in words)])


def set_flags(overrides: Iterable[str]) -> list[object]:
    """The --set flags for each KEY=VALUE as it was typed. Only a key's last value counts."""
    last = {typed.partition("=")[0]: typed for typed in overrides}
    return [word for typed in last.values() for word in ("--set", typed)]


def _looks_like_a_flag(word: object) -> bool:
    return isinstance(word, Path) and str(word).startswith("-")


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
        """The options that were given, as keywords for a `Policy`."""
        return {key: value for key, value in vars(self).items() if value}

    def flags(self, *, gate: str | None = None, alpha: float | None = None) -> list[object]:
        """The options that decide the verdict, less those that a suite already gives."""
        flags: list[object] = ["--allow-new-cases"] if self.allow_new_cases else []
        if self.gate != gate:
            flags += ["--gate", self.gate]
        if self.alpha != alpha:
            flags += ["--alpha", self.alpha]
        return flags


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
    """The overrides as they were typed after --set. The suite has been loaded with them."""
    replay: bool = False

    @property
    def needs_baseline(self) -> bool:
        return self.require_baseline and not self.no_compare

    @property
    def source_flags(self) -> tuple[object, ...]:
        """The flags that give answers in place of the model."""
        return ("--outputs", self.outputs) if self.outputs else self.replay_flags

    @property
    def replay_flags(self) -> tuple[object, ...]:
        return ("--replay",) if self.replay else ()

    @property
    def baseline_flags(self) -> tuple[object, ...]:
        return ("--baseline", self.baseline) if self.baseline else ()

    @property
    def override_flags(self) -> list[object]:
        return set_flags(self.overrides)
