import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from evaluation.casefiles import matching_files
from evaluation.common.text import printable
from evaluation.gating.shell import command
from evaluation.logs.collecting import MAX_SAMPLE, Collection
from evaluation.logs.files import Written, collect_into
from evaluation.rendering.wrapping import wrap
from registry.cli.options import FILE, warn


@click.command()
@click.argument("logs", metavar="LOG...", type=FILE, nargs=-1, required=True)
@click.option("--into", required=True, type=FILE, help="The .jsonl case file to add to, or make.")
@click.option(
    "--sample",
    type=click.IntRange(1, MAX_SAMPLE),
    metavar="N",
    help="Take N conversations: those with bad feedback first, and then the most varied.",
)
@click.option(
    "--write-outputs",
    "outputs",
    type=FILE,
    help="Write the cases' logged replies to this file, for run --outputs.",
)
@click.option(
    "--no-redact", is_flag=True, help="Keep personal data and keys, in place of placeholders."
)
def collect(
    logs: tuple[Path, ...], into: Path, sample: int | None, outputs: Path | None, no_redact: bool
) -> None:
    """Make cases of the conversations in logs or traces, and a suite for them."""
    paths = [path for log in logs for path in matching_files(Path(), str(log))]
    for option, path in (("--into", into), ("--write-outputs", outputs)):
        if path and path.suffix.lower() != ".jsonl":
            raise click.UsageError(f"{option} must name a .jsonl file.")
        if path and path.resolve() in map(Path.resolve, paths):
            raise click.UsageError(f"{option} names one of the logs. Name another file.")
    if outputs and outputs.resolve() == into.resolve():
        raise click.UsageError("--into and --write-outputs must name different files.")

    with _Bars() as bars, Collection(redact=not no_redact, progress=bars.show) as collection:
        written = collect_into(collection, paths, into, sample=sample, outputs=outputs)
    added = collection.tally.added
    click.echo(wrap(f"COLLECTED: {added:,} new case{'s' * (added != 1)}, of {written.cases:,}."))
    click.echo()
    wrote = [f"Wrote {', '.join(map(str, written.paths))}."] if written.paths else []
    for sentence in (*collection.tally.sentences(), *wrote):
        click.echo(wrap(sentence, "  ", "    "))
    warn(*written.warnings)
    if written.suite in written.paths:
        _first_steps(written, outputs)
    elif written.suite and added:
        refresh = command("refresh", written.suite, *(("--outputs", outputs) if outputs else ()))
        click.echo(f"\nIf the suite has a baseline, add the new cases to it:\n  {refresh}")


def _first_steps(written: Written, outputs: Path | None) -> None:
    suite = written.suite
    assert suite
    # Unquoted, so that the shell finds the report, whose name holds the time.
    reports = command(suite.parent / "reports").removeprefix("evalreg ")
    check = f"Check the model and the judge in {suite}."
    if written.endpoints:
        check += (
            " Put their addresses in EVALREG_ENDPOINT_MODEL_URL and EVALREG_ENDPOINT_JUDGE_URL."
        )
    score = f"Score the logged replies:\n  {command('run', suite, '--outputs', outputs)}"
    steps = [
        wrap(check, "   ", "   ").lstrip(),
        score if outputs else f"Run the suite:\n  {command('run', suite)}",
        "Approve that report as the baseline:\n"
        f"  evalreg approve {reports}/{written.suite_name}-*Z.json",
        f"After a change, gate it:\n  {command('run', suite)}",
    ]
    click.echo("".join(f"\n{number}. {step}" for number, step in enumerate(steps, 1)))


class _Bars(ExitStack):
    """Shows a bar for each stage of the work, on a terminal."""

    _stage = ""
    _bar: Any = None

    def show(self, stage: str, done: int, total: int) -> None:
        if stage != self._stage:
            self.close()
            hidden = not sys.stderr.isatty()
            label = f"{printable(stage)[:24]:24}"
            bar = click.progressbar(length=total, label=label, file=sys.stderr, hidden=hidden)
            self._stage, self._bar = stage, self.enter_context(bar)
        self._bar.update(done - self._bar.pos)
