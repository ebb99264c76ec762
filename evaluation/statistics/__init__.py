"""Whether the difference between two sets of results is more than chance."""

from evaluation.statistics.figures import CaseChange, Interval, PassRate, Statistics
from evaluation.statistics.paired import measure

__all__ = ["CaseChange", "Interval", "PassRate", "Statistics", "measure"]
