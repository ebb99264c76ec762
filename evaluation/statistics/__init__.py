"""Whether the difference between two sets of results is more than chance."""

from evaluation.statistics.figures import Statistics
from evaluation.statistics.paired import measure

__all__ = ["Statistics", "measure"]
