"""Printing and writing what a gate found."""

import os
import sys
from pathlib import Path
from typing import NoReturn

import click

from evaluation.common.files import replace_files
from evaluation.rendering.findings import Findings
from evaluation.rendering.text import render_text
from registry.cli.options import GateOptions

COLOURS = {0: "green", 1: "red", 3: "yellow"}


def conclude(findings: Findings, options: GateOptions) -> NoReturn:
    """Reports in every form that was asked for, and exits with the verdict."""
    headline, newline, rest = render_text(findings).partition("\n")
    colour = COLOURS[findings.exit_code] if findings.verdict else None
    text = click.style(headline, fg=colour, bold=True) + newline + rest
    _say(text, err=options.as_json)
    if options.junit:
        from evaluation.rendering.junit import render_junit

        _write(options.junit, render_junit(findings))
    if options.markdown:
        from evaluation.rendering.markdown import render_markdown

        _write(options.markdown, render_markdown(findings))
    if options.as_json:
        from evaluation.rendering.fields import findings_json

        for piece in findings_json(findings):
            _say(piece)
    raise click.exceptions.Exit(findings.exit_code)


def _say(text: str, *, err: bool = False) -> None:
    """A reader that leaves early, as `head` does, changes neither the files nor the exit code."""
    try:
        click.echo(text, nl=False, err=err)
    except BrokenPipeError:
        # Python flushes again as it exits, and would then exit 120.
        os.dup2(os.open(os.devnull, os.O_WRONLY), (sys.stderr if err else sys.stdout).fileno())


def _write(path: Path, text: str) -> None:
    content = text.encode(errors="backslashreplace")
    if path.exists():
        path.write_bytes(content)  # in place, since it may be a device or a CI runner's own file
    else:
        replace_files({path: content})
