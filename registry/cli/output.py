"""Printing and writing what a gate found."""

from pathlib import Path
from typing import NoReturn

import click

from evaluation.common.files import replace_files
from evaluation.rendering.findings import Findings
from evaluation.rendering.text import render_text, warning
from registry.cli.options import GateOptions

COLOURS = {0: "green", 1: "red", 3: "yellow"}


def conclude(findings: Findings, options: GateOptions) -> NoReturn:
    """Reports in every form that was asked for, and exits with the verdict."""
    headline, newline, rest = render_text(findings).partition("\n")
    colour = COLOURS[findings.exit_code] if findings.verdict else None
    text = click.style(headline, fg=colour, bold=True) + newline + rest
    click.echo(text, nl=False, err=options.as_json)
    if options.junit:
        from evaluation.rendering.junit import render_junit

        _write(options.junit, render_junit(findings))
    if options.markdown:
        from evaluation.rendering.markdown import render_markdown

        _write(options.markdown, render_markdown(findings))
    if options.as_json:
        from evaluation.rendering.fields import findings_json

        for piece in findings_json(findings):
            click.echo(piece, nl=False)
    raise click.exceptions.Exit(findings.exit_code)


def warn(*messages: str) -> None:
    for message in messages:
        click.echo(warning(message), err=True)


def _write(path: Path, text: str) -> None:
    content = text.encode(errors="backslashreplace")
    if path.exists():
        path.write_bytes(content)  # in place, since it may be a device or a CI runner's own file
    else:
        replace_files({path: content})
