"""Narrowing a set of changes that breaks a case down to those that it cannot do without."""

from collections.abc import Callable, Sequence

Mixture = frozenset[int]
"""The baseline with the changes of these numbers made."""
BASELINE: Mixture = frozenset()


def smallest(
    among: Mixture, breaks: Callable[[Mixture], bool], usable: Callable[[Mixture], bool]
) -> Mixture:
    """`among` breaks the case, and the baseline does not. Only usable mixtures are tried.

    Each round makes the changes one after another, and bisects for the step that breaks the case.
    That step is needed. If it is not enough, its partner is among the steps before it.
    """
    needed, rest = BASELINE, among
    while rest and not (needed and usable(needed) and breaks(needed)):
        path = _path(needed, sorted(rest), usable)
        good, bad = 0, len(path) - 1
        while bad - good > 1:
            middle = (good + bad) // 2
            good, bad = (good, middle) if breaks(path[middle]) else (middle, bad)
        needed, rest = needed | (path[bad] - path[good]), path[good] - needed
    return needed


def _path(
    start: Mixture, changes: Sequence[int], usable: Callable[[Mixture], bool]
) -> list[Mixture]:
    """A change that cannot be made yet waits for the others. Any that never can are one step."""
    path = [start]
    while changes:
        waiting = []
        for change in changes:
            if usable(step := path[-1] | {change}):
                path.append(step)
            else:
                waiting.append(change)
        if len(waiting) == len(changes):
            return [*path, path[-1].union(waiting)]
        changes = waiting
    return path
