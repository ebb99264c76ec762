"""Points at a line of the user's files: as a link in Markdown, and as a GitHub annotation."""

import os
import re
from pathlib import Path
from urllib.parse import quote

from evaluation.blame.sources import Place
from evaluation.common.text import clip, printable

_LONGEST_MESSAGE = 1_000
_GITHUB = ("GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_SHA")


def link(place: Place) -> str:
    """In GitHub Actions it leads to the line in the commit that was tested."""
    server, repository, commit = map(os.environ.get, _GITHUB)
    if server and repository and commit:
        path = _in_repository(place)
        target = f"{server}/{repository}/blob/{commit}/{quote(os.fsencode(path))}?plain=1"
    else:
        path = place.seen_from(Path.cwd())
        target = quote(os.fsencode(path))
    label = printable(f"{path}:{place.line}")
    ticks = "`" * (1 + max(map(len, re.findall("`+", label)), default=0))
    space = " " * ("`" in label)
    return f"[{ticks}{space}{label}{space}{ticks}]({target}#L{place.line})"


def annotation(place: Place, title: str, lines: list[str]) -> str | None:
    """Gives the command that marks a line in a pull request, or None outside GitHub Actions."""
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return None
    file, heading = (
        _escaped(text).replace(":", "%3A").replace(",", "%2C")
        for text in (_in_repository(place), title)
    )
    message = "%0A".join(_escaped(clip(line, _LONGEST_MESSAGE)) for line in lines)
    return f"::error file={file},line={place.line},title={heading}::{message}"


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25")


def _in_repository(place: Place) -> str:
    top = next((folder for folder in place.path.parents if (folder / ".git").exists()), None)
    return place.seen_from(top or Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve())
