"""The manual's links lead somewhere, and it leaves out no part of the command line."""

import re
from pathlib import Path

import click
import pytest

from registry.cli import evalreg

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("examples/**/*.md")]


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def commands(command, name):
    yield name, command
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{name} {word}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_relative_link_and_anchor_resolves(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)", prose(page))

    assert [link for link in links if not resolves(page, link)] == []


@pytest.mark.parametrize(
    ("name", "command"), [pytest.param(*each, id=each[0]) for each in commands(evalreg, "evalreg")]
)
def test_a_command_and_its_options_are_on_pages_that_name_it(name, command):
    texts = [text for page in PAGES if name in (text := page.read_text(encoding="utf-8"))]
    shown = [each for each in command.params if isinstance(each, click.Option) and not each.hidden]
    flags = {flag for option in shown for flag in (*option.opts, *option.secondary_opts)}

    assert texts
    assert flags - set(re.findall(r"--[a-z][a-z-]*", " ".join(texts))) == set()
