"""Fitting any text into 80 columns, where it can give no command to a terminal or to CI."""

import re
import textwrap
from unicodedata import east_asian_width

from evaluation.common.phrases import WIDTH
from evaluation.common.text import printable

# CI systems obey log lines such as `::error` and `##[group]`, wherever they came from.
_CI_COMMAND = re.compile(r"(?m)^(\s*:)(?=:)|(##)(?=\w*\[)")


def labelled(label: str, value: str) -> str:
    return wrap(value, f"  {label:10}", " " * 12) or f"  {label}"


def wrap(text: str, first: str = "", rest: str = "") -> str:
    text = printable(text)
    if not text.isascii():
        # textwrap counts characters, so one that fills two columns is padded meanwhile.
        text = "".join(char + "\0" * (east_asian_width(char) in "WF") for char in text)
    filled = textwrap.fill(
        text, WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )
    return _CI_COMMAND.sub(r"\1\2\\", filled.replace("\0", ""))
