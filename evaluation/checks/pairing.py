"""The pairing of two lists in which the most fields agree.

This is the Hungarian method. The weights are small counts, and a set of columns is one integer with
a bit for each, so no table of every pair is ever built.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence


def members(columns: int) -> Iterator[int]:
    while columns:
        lowest = columns & -columns
        yield lowest.bit_length() - 1
        columns ^= lowest


def by_agreement(allowed: int, fields: Iterable[int]) -> list[int]:
    """Item n holds the allowed columns that are in just n of the fields' sets."""
    levels = [allowed]
    for agreeing in fields:
        pairs = zip([*levels, 0], [0, *levels], strict=True)
        levels = [same & ~agreeing | below & agreeing for same, below in pairs]
    while levels and not levels[-1]:
        levels.pop()
    return levels


def best_pairs(rows: Sequence[Sequence[int]], columns: int) -> dict[int, int]:
    """Gives each row its column. Each row is from `by_agreement`, and no pair has weight 0."""
    top = max(map(len, rows), default=0) - 1
    # A pair can be used when the row's price and the column's add up to its weight.
    row_price, at_price = [top] * len(rows), {0: (1 << columns) - 1}
    column_of: dict[int, int] = {}
    row_of: dict[int, int] = {}

    def usable(row: int) -> int:
        found, levels = 0, rows[row]
        for price, priced in at_price.items():
            if (weight := row_price[row] + price) < len(levels):
                found |= levels[weight] & priced
        return found

    for _ in range(top):
        edges = [usable(row) for row in range(len(rows))]
        free = (1 << columns) - 1 - sum(1 << column for column in row_of)
        stuck = 0
        for row in range(len(rows)):
            if row not in column_of:
                free, stuck = _extend(row, edges, free, stuck, column_of, row_of)
        unpaired = (row for row in range(len(rows)) if row not in column_of)
        for row in (*unpaired, *(row_of[column] for column in members(stuck))):
            row_price[row] -= 1
        at_price = {
            price: priced
            for price in range(max(at_price) + 2)
            if (priced := at_price.get(price, 0) & ~stuck | at_price.get(price - 1, 0) & stuck)
        }
    return column_of


def _extend(
    start: int,
    edges: Sequence[int],
    free: int,
    stuck: int,
    column_of: dict[int, int],
    row_of: dict[int, int],
) -> tuple[int, int]:
    """Pairs one more row, moving others along if it must. It returns `free` and `stuck` anew.

    `stuck` holds the columns from which an earlier search reached no free one.
    """
    came_from, seen, queue = dict[int, int](), stuck, deque([start])
    while queue:
        row = queue.popleft()
        if open_ones := edges[row] & free:
            column = next(members(open_ones))
            free ^= 1 << column
            while True:
                given_up = column_of.get(row)
                column_of[row], row_of[column] = column, row
                if given_up is None:
                    return free, stuck
                column, row = given_up, came_from[given_up]
        for column in members(edges[row] & ~seen):
            came_from[column] = row
            queue.append(row_of[column])
        seen |= edges[row]
    return free, seen
