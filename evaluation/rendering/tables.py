"""Tables, whose first row is the header."""

from collections.abc import Sequence

from evaluation.common.text import printable

Rows = Sequence[Sequence[str]]


def text_table(rows: Rows) -> str:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(f"  {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in cells)


def markdown_table(rows: Rows) -> str:
    """For cells of evalreg's own words. Users' text belongs in a fenced block."""
    header, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))
