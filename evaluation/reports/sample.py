"""The recorded calls of some of a run's cases, which show what an application asks."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from msgspec import Struct

from evaluation.calls.pieces import pack, unpack
from evaluation.reports.recorded import RecordedRuns
from providers import ModelCall

CASES_READ = 50

Sample = Mapping[str, Sequence[ModelCall]]
"""The calls of one answer to each case, by the case's name."""


def sampled(names: Collection[str]) -> list[str]:
    """The cases to read, spread evenly over the suite."""
    return sorted(names)[:: -(-len(names) // CASES_READ) or 1]


def sampled_calls(runs: RecordedRuns, names: Collection[str]) -> Sample:
    """Leaves out the cases that have no calls."""
    found = ((n, run.answer.model_calls) for n in sampled(names) for run in runs.of_case(n)[::-1])
    return {name: calls for name, calls in found if calls}


class PackedSample(Struct, frozen=True):
    """A baseline's sample as it is pushed, with each long text once."""

    calls: dict[str, list[str]]
    pieces: dict[str, Any]

    @classmethod
    def of(cls, sample: Sample) -> "PackedSample":
        packed = cls({}, {})
        for name, calls in sample.items():
            packed.calls[name], pieces = pack(calls)
            packed.pieces.update(pieces)
        return packed

    def unpacked(self) -> Sample:
        """Raises KeyError or ValueError if it is damaged."""
        return {case: unpack(names, self.pieces) for case, names in self.calls.items()}
