"""Checks that broke in runs which fail anyway, where the tests of passes and scores do not look."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from evaluation.common.phrases import counted, listing
from evaluation.comparison.gate import COLLAPSED_SHARE, CONVINCING_REPEATS
from evaluation.comparison.results import CaseResult, Pair
from evaluation.comparison.statistics.signflip import SignFlip

ALPHA_SHARE = 0.1
"""Of alpha: how often chance alone may make any check look worse."""

_WHOLE = 1200  # a case's every answer, in units that the usual numbers of repeats divide
_READABLE = None, "Giving an answer that can be read"
_OWN = "", "Meeting a case's own checks"

Group = tuple[str | None, str]
"""A check's key, and its name at the start of a sentence."""


def check_falls(pairs: Sequence[Pair], alpha: float, *, cases: int = 0) -> list[str]:
    """A sentence for each fall that is too large or too regular for a pass.

    `cases` is their number, if `pairs` leaves out some that always passed.
    """
    changed = [
        (old, new) for old, new in pairs if (old.checks, old.answers) != (new.checks, new.answers)
    ]
    changes = _by_group([dict(_changes(*pair)) for pair in changed])
    level = alpha * ALPHA_SHARE
    tested = {group for group, each in changes.items() if 0.5 ** len(each) <= level}
    reasons = listing(
        "with a check that always held and now never does",
        [new.name for old, new in changed if _broke_unseen(old, new)],
    )
    for group, each in changes.items():
        lost = -sum(each) / (_WHOLE * (cases or len(pairs)))
        if lost >= COLLAPSED_SHARE or (
            lost > 0 and group in tested and SignFlip(each).p_drop <= level / len(tested)
        ):
            lower = counted(sum(change < 0 for change in each), "case")
            reasons.append(f"{group[1]} fell by {100 * lost:.3g} points, in {lower}.")
    return reasons


def _changes(old: CaseResult, new: CaseResult) -> Iterator[tuple[Group, int]]:
    """How much more often each check holds."""
    if old.checks is None or new.checks is None:
        return
    failed = (*old.checks.failed, *new.checks.failed)
    for key, name in {_READABLE, *((c.key, f"One check ({c.label})") for c in failed)}:
        before, after = old.checks.holds(key, old.answers), new.checks.holds(key, new.answers)
        if change := round(_WHOLE * (after / new.answers - before / old.answers)):
            yield (key, name), change


def _by_group(cases: Sequence[dict[Group, int]]) -> dict[Group, list[int]]:
    """One change for each case. Checks that no other case shares are taken together."""
    uses = Counter(group for changes in cases for group in changes)
    groups = defaultdict(list)
    for changes in cases:
        own = [group for group in changes if uses[group] == 1 and group != _READABLE]
        for group in changes.keys() - own:
            groups[group].append(changes[group])
        if total := sum(changes[group] for group in own):
            groups[_OWN].append(max(-_WHOLE, min(total, _WHOLE)))
    return dict(sorted(groups.items(), key=lambda item: item[0][1]))


def _broke_unseen(old: CaseResult, new: CaseResult) -> bool:
    if old.passes or new.passes or min(old.answers, new.answers) < CONVINCING_REPEATS:
        return False
    return any(change == -_WHOLE for _, change in _changes(old, new))
