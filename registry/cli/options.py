"""The options that `run` and `compare` share, and the output that they ask for."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import click

from evaluation.common.files import replace_files
from evaluation.comparison.gate import MAX_ALPHA, Gate
from evaluation.gating.shell import GateOptions
from evaluation.rendering.fields import findings_json
from evaluation.rendering.findings import Findings
from evaluation.rendering.several import Several, render_several_text, several_json
from evaluation.rendering.text import render_text, warning
from evaluation.reports.answers import answers_path
from evaluation.reports.calls import calls_path

FILE = click.Path(dir_okay=False, path_type=Path)
OUR_FILE = re.compile(
    rb"<\?xml [^>]*>\s*<testsuites "
    rb"|## (HOLDS|REGRESSED|MISSED|NO VERDICT|NO BASELINE|NOT COMPARED|DRY RUN|PARTIAL): "
    rb"(`|\d+ of \d+ suite)"
)

COLOURS = {0: "green", 1: "red", 3: "yellow"}


@dataclass(frozen=True)
class Destinations:
    as_json: bool
    junit: Path | None
    markdown: Path | None

    def empty_earlier_results(self) -> None:
        """Empties our old files, so a command that is refused or killed leaves no pass behind."""
        for target in filter(None, (self.junit, self.markdown)):
            if target.is_file() and os.access(target, os.R_OK | os.W_OK):
                with target.open("r+b") as stream:
                    if OUR_FILE.match(stream.read(100)):
                        stream.truncate(0)

    def check(self, *protected: Path | None) -> None:
        """Refuses before anything is paid for, rather than after."""
        given = [path.resolve() for path in protected if path]
        folders = {*given, *(f(p) for p in given if p.name for f in (answers_path, calls_path))}
        if self.junit and self.markdown and self.junit.resolve() == self.markdown.resolve():
            raise click.UsageError("Give --junit and --markdown different files.")
        for target in filter(None, (self.junit, self.markdown)):
            place = target.resolve()
            if folders & {place, *place.parents}:
                raise click.UsageError(f"{target} would overwrite a baseline or an input.")
            if not next(parent for parent in place.parents if parent.exists()).is_dir():
                raise click.UsageError(f"{target} cannot be written: it is not in a folder.")
            if not os.access(next(p for p in (target, *place.parents) if p.exists()), os.W_OK):
                raise click.UsageError(f"{target} cannot be written: permission denied.")


def split_options(given: dict[str, Any]) -> tuple[GateOptions, Destinations]:
    """Splits the values of `gate_options` into how to gate and where to write."""
    gating = GateOptions(given["allow_new_cases"], given["gate"], given["alpha"])
    return gating, Destinations(given["as_json"], given["junit"], given["markdown"])


def gate_options(command: Callable[..., Any]) -> Callable[..., Any]:
    options = [
        click.option(
            "--allow-new-cases",
            is_flag=True,
            help="When cases were only added, gate the old ones and list the new as ungated.",
        ),
        click.option(
            "--gate",
            type=click.Choice([gate.value for gate in Gate]),
            help="Fail on any worse case (strict), or only beyond chance (significant).",
        ),
        click.option(
            "--alpha",
            type=float,
            help=f"The significant gate's rate of false alarms, up to {MAX_ALPHA}.",
        ),
        click.option("--json", "as_json", is_flag=True, help="Print JSON alone on stdout."),
        click.option("--junit", type=FILE, help="Write JUnit XML, one test per case."),
        click.option("--markdown", type=FILE, help="Write a summary for a pull request."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def conclude(found: Findings | Several, to: Destinations) -> NoReturn:
    """Reports in every form that was asked for, and exits with the verdict."""
    text = render_several_text(found) if isinstance(found, Several) else render_text(found)
    headline, newline, rest = text.partition("\n")
    colour = COLOURS[found.ruling.exit_code] if found.ruling.verdict else None
    text = click.style(headline, fg=colour, bold=True) + newline + rest
    click.echo(text, nl=False, err=to.as_json)
    for each in found.suites if isinstance(found, Several) else [found]:
        for annotation in each.blame.annotations if each.blame else ():
            click.echo(annotation, err=to.as_json)
    if to.junit:
        from evaluation.rendering.junit import render_junit

        _write(to.junit, render_junit(*found.suites if isinstance(found, Several) else [found]))
    if to.markdown:
        from evaluation.rendering.markdown import render_markdown, render_several_markdown

        if isinstance(found, Several):
            _write(to.markdown, [render_several_markdown(found)])
        else:
            _write(to.markdown, [render_markdown(found)])
    if to.as_json:
        for piece in several_json(found) if isinstance(found, Several) else findings_json(found):
            click.echo(piece, nl=False)
    raise click.exceptions.Exit(found.ruling.exit_code)


def warn(*messages: str) -> None:
    for message in messages:
        click.echo(warning(message), err=True)


def _write(path: Path, pieces: Iterable[str]) -> None:
    content = (piece.encode(errors="backslashreplace") for piece in pieces)
    if path.exists():
        with path.open("wb") as stream:  # in place, since it may be a device or a CI runner's file
            stream.writelines(content)
    else:
        replace_files({path: content})
