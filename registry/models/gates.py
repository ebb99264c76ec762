"""What a batch's verdict rests on. A later batch clears a regression only by passing the same.

It is stored as JSON and must open in every later release, so a new field needs a default.
"""

from msgspec import Struct

from evaluation.comparison.gate import Verdict
from evaluation.experiments.thresholds import Threshold


class Gates(Struct, omit_defaults=True):
    baselines: dict[str, Verdict] = {}
    """The verdict against each approved baseline that it was held to, by name."""
    missed: list[Threshold] = []
    lost_pairwise: bool = False
    failed_by_reviewer: bool = False
    """Whether it regressed by a result that a reviewer recorded where no check had run."""
