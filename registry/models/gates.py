"""What a batch's verdict rests on. A later batch clears a regression only by passing the same.

It is stored as JSON and must open in every later release, so a new field needs a default.
"""

from datetime import datetime

from msgspec import Struct

from evaluation.experiments.thresholds import Threshold


class Gates(Struct, omit_defaults=True):
    baselines: list[str] = []
    """The names of the approved baselines that it was held to."""
    regressed_against: list[str] = []
    significant: list[str] = []
    """The names of those that it was held to under the significant gate."""
    missed: list[Threshold] = []
    lost_pairwise: bool = False
    failed_by_reviewer: bool = False
    """Whether it regressed by a result that a reviewer recorded where no check had run."""
    answers_of: int | None = None
    """The batch that first had all its answers, if this one has added none."""
    last_failed_at: datetime | None = None
    """A manual batch can be corrected after it has been approved or rescored."""
