"""Whether the difference between two sets of results is more than chance."""

from evaluation.comparison.statistics.figures import Statistics
from evaluation.comparison.statistics.paired import measure

__all__ = ["Statistics", "measure"]
