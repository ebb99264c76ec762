"""Printing and writing what a gate found."""

from pathlib import Path
from typing import NoReturn

import click

from evaluation.common.files import replace_files
from evaluation.rendering.fields import findings_json
from evaluation.rendering.findings import Findings
from evaluation.rendering.markdown import render_markdown
from evaluation.rendering.several import (
    Several,
    render_several_markdown,
    render_several_text,
    several_json,
)
from evaluation.rendering.text import render_text, warning
from registry.cli.options import Destinations

COLOURS = {0: "green", 1: "red", 3: "yellow"}


def conclude(found: Findings | Several, to: Destinations) -> NoReturn:
    """Reports in every form that was asked for, and exits with the verdict."""
    text = render_several_text(found) if isinstance(found, Several) else render_text(found)
    headline, newline, rest = text.partition("\n")
    colour = COLOURS[found.ruling.exit_code] if found.ruling.verdict else None
    text = click.style(headline, fg=colour, bold=True) + newline + rest
    click.echo(text, nl=False, err=to.as_json)
    if to.junit:
        from evaluation.rendering.junit import render_junit

        _write(to.junit, render_junit(*found.suites if isinstance(found, Several) else [found]))
    if to.markdown and isinstance(found, Several):
        _write(to.markdown, render_several_markdown(found))
    elif to.markdown and isinstance(found, Findings):
        _write(to.markdown, render_markdown(found))
    if to.as_json:
        for piece in several_json(found) if isinstance(found, Several) else findings_json(found):
            click.echo(piece, nl=False)
    raise click.exceptions.Exit(found.ruling.exit_code)


def warn(*messages: str) -> None:
    for message in messages:
        click.echo(warning(message), err=True)


def _write(path: Path, text: str) -> None:
    content = text.encode(errors="backslashreplace")
    if path.exists():
        path.write_bytes(content)  # in place, since it may be a device or a CI runner's own file
    else:
        replace_files({path: content})
