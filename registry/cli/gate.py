"""What `run` and `compare` share: the options, the verdict and the ways to report it."""

import json
import os
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import click

from evaluation.answers import StoredAnswer, answers_path
from evaluation.comparison import Outcome
from evaluation.files import replace_files
from evaluation.gate import MAX_ALPHA, Gate, Verdict, check_gate
from evaluation.phrases import counted, listing
from evaluation.rendering.findings import Findings
from evaluation.rendering.text import render_text
from evaluation.reports import Report, baseline_fault, compare

FILE = click.Path(dir_okay=False, path_type=Path)
COLOURS = {0: "green", 1: "red", 3: "yellow"}
OUR_FILE = re.compile(
    rb"<\?xml [^>]*>\s*<testsuites "
    rb"|## (HOLDS|REGRESSED|NO VERDICT|NO BASELINE|NOT COMPARED|DRY RUN): `"
)
TOOTHLESS = "Every case scores 0 in the baseline, so no answer can ever be worse."


@dataclass(frozen=True)
class GateOptions:
    allow_new_cases: bool
    gate: str | None
    alpha: float | None
    as_json: bool
    junit: Path | None
    markdown: Path | None

    def __post_init__(self) -> None:
        if self.alpha is not None:
            check_gate(Gate.STRICT, self.alpha)  # nan is inside every range that click checks

    def flags(self, *, gate: str | None = None, alpha: float | None = None) -> list[object]:
        """The options that decide the verdict, less those that a suite already gives."""
        return [
            *["--allow-new-cases"] * self.allow_new_cases,
            *["--gate", self.gate] * (self.gate != gate),
            *["--alpha", self.alpha] * (self.alpha != alpha),
        ]

    def empty_earlier_results(self) -> None:
        """So that a command which is refused or killed cannot leave the last one's pass behind."""
        for target in filter(None, (self.junit, self.markdown)):
            if target.is_file() and os.access(target, os.R_OK | os.W_OK):
                with target.open("r+b") as stream:
                    if OUR_FILE.match(stream.read(100)):
                        stream.truncate(0)

    def check_destinations(self, *protected: Path | None) -> None:
        """Refuses before anything is paid for, rather than after."""
        given = [path.resolve() for path in protected if path]
        folders = {*given, *(answers_path(path) for path in given if path.name)}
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
            type=click.FloatRange(0, MAX_ALPHA, min_open=True),
            help="The significant gate's rate of false alarms.",
        ),
        click.option("--json", "as_json", is_flag=True, help="Print JSON alone on stdout."),
        click.option("--junit", type=FILE, help="Write JUnit XML, one test per case."),
        click.option("--markdown", type=FILE, help="Write a summary for a pull request."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def judge(
    baseline: Report, candidate: Report, answers: Sequence[StoredAnswer], options: GateOptions
) -> Findings:
    comparison = compare(
        baseline,
        candidate,
        allow_new_cases=options.allow_new_cases,
        **{key: value for key in ("gate", "alpha") if (value := getattr(options, key))},
    )
    findings = Findings(
        candidate=candidate,
        verdict=comparison.verdict,
        headline="",
        baseline=baseline,
        comparison=comparison,
        answers=answers,
    )
    plain = comparison.gate is Gate.STRICT
    gated = counted(len(baseline.results.cases), "case")
    if comparison.verdict is Verdict.REGRESSED:
        headline = f"REGRESSED: {len(comparison.failing):,} of {gated} got worse."
    elif comparison.verdict is Verdict.NO_VERDICT:
        fault = baseline_fault(candidate.results)
        headline = f"NO VERDICT: the run {fault}." if fault else "NO VERDICT: the gate cannot tell."
    elif plain:
        headline = f"HOLDS: none of {gated} got worse."
    else:
        headline = f"HOLDS: nothing in {gated} got worse beyond chance."
    # The headline and the cases below it already say these.
    said = listing("answered worse", [case.name for case in comparison.failing])
    if plain and comparison.verdict is Verdict.HOLDS:
        said = comparison.verdict_reasons
    reasons = [
        *candidate.failure_reasons,
        *(reason for reason in comparison.verdict_reasons if reason not in said),
        *listing("added and not gated", comparison.added if options.allow_new_cases else ()),
        *listing("improved", findings.with_outcome(Outcome.IMPROVED)),
        *([TOOTHLESS] if is_toothless(baseline) else []),
    ]
    return replace(findings, headline=headline, reasons=list(dict.fromkeys(reasons)))


def is_toothless(baseline: Report) -> bool:
    return not any(case.score for case in baseline.results.cases)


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
        from evaluation.rendering.fields import findings_fields

        _say(json.dumps(findings_fields(findings), indent=2) + "\n")
    raise click.exceptions.Exit(findings.exit_code)


def command(*words: object) -> str:
    """An `evalreg` command line that can be pasted into a shell."""
    return shlex.join(["evalreg", *(f"./{w}" if _looks_like_a_flag(w) else str(w) for w in words)])


def _looks_like_a_flag(word: object) -> bool:
    return isinstance(word, Path) and str(word).startswith("-")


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
