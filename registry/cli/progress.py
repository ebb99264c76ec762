"""Showing how far a run is: a bar on a terminal, and a line for each tenth elsewhere."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import click

from evaluation.engine.recorder import Judged, Scored
from evaluation.engine.run import Run
from evaluation.suites.plan import Plan

PLAIN_LINES = 10


class Progress:
    """A recorder that only counts results."""

    def __init__(self, plan: Plan, kept: int, report_path: Path) -> None:
        name, total, self._repeats = plan.suite.name, plan.total_runs, plan.experiment.repeats
        self._asked_again = 0
        self._total, self._done, self._passed = total, 0, 0
        self._terminal = sys.stderr.isatty()
        size = f"{total:,} runs{', and more while in doubt' if plan.baseline else ''}"
        click.echo(f"Running {name}: {size}{f', {kept:,} kept' if kept else ''}.", err=True)
        if not self._terminal:
            click.echo(f"Writing {report_path}", err=True)  # what to resume if the job is killed
        self._bar = click.progressbar(
            length=total, file=sys.stderr, show_pos=True, hidden=not self._terminal
        )

    def __enter__(self) -> Self:
        self._bar.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._bar.__exit__(None, None, None)
        click.echo(err=True)

    def record_results(self, scored: Sequence[Scored]) -> None:
        self._note_later(sum(run.repeat >= self._repeats for run, _ in scored))
        scored = [each for each in scored if each.run.repeat < self._repeats]
        shown = self._done * PLAIN_LINES // self._total
        self._done += len(scored)
        self._passed += sum(result.passed for _, result in scored)
        self._bar.update(len(scored))
        if not self._terminal and self._done * PLAIN_LINES // self._total > shown:
            click.echo(
                f"{self._done:,} of {self._total:,} done, {self._passed:,} passed.", err=True
            )

    def _note_later(self, runs: int) -> None:
        """Nobody knows how many more a stopping rule will want, so they are only counted."""
        before, self._asked_again = self._asked_again, self._asked_again + runs
        if self._terminal and runs:
            self._bar.label = f"Asked again: {self._asked_again:,}"
            self._bar.render_progress()
        elif runs and (not before or before // self._total < self._asked_again // self._total):
            click.echo(f"Asking again: {self._asked_again:,} so far.", err=True)

    def record_model_version(self, version: str) -> None:
        pass

    def record_answers(self, runs: Sequence[Run]) -> None:
        pass

    def record_judgements(self, judged: Sequence[Judged]) -> None:
        pass

    def is_cancelled(self) -> bool:
        return False
