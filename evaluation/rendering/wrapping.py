"""Laying text out in 80 columns or a table, where it can give no command to a terminal or CI."""

import re
import textwrap
from collections.abc import Sequence
from unicodedata import east_asian_width

from evaluation.common.phrases import WIDTH
from evaluation.common.text import printable

Rows = Sequence[Sequence[str]]

# CI systems obey log lines such as `::error` and `##[group]`, wherever they came from.
_CI_COMMAND = re.compile(r"(?m)^(\s*:)(?=:)|(##)(?=\w*\[)")


def labelled(label: str, value: str) -> str:
    return wrap(value, f"  {label:10}", " " * 12) or f"  {label}"


def wrap(text: str, first: str = "", rest: str = "") -> str:
    text = printable(text)
    if not text.isascii():
        # textwrap counts characters, so one that fills two columns is padded meanwhile.
        text = "".join(char + "\0" if east_asian_width(char) in "WF" else char for char in text)
    filled = textwrap.fill(
        text, WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )
    return _CI_COMMAND.sub(r"\1\2\\", filled.replace("\0", ""))


def one_line(text: str) -> str:
    """For a line that has a path in it, which wrapping would break."""
    return _CI_COMMAND.sub(r"\1\2\\", printable(text))


def text_table(rows: Rows) -> str:
    """The first row is the header."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(f"  {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in cells)


def markdown_table(rows: Rows) -> str:
    """The cells must be evalreg's own words. Users' text belongs in a fenced block."""
    header, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))
