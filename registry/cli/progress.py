"""Showing how far a run is: a bar on a terminal, and a line for each tenth elsewhere."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import click

from evaluation.engine.recorder import Judged, Scored
from evaluation.engine.run import Run

PLAIN_LINES = 10


class Progress:
    """A recorder that only counts results."""

    def __init__(self, name: str, total: int, kept: int, report_path: Path) -> None:
        self._total, self._done, self._passed = total, 0, 0
        self._terminal = sys.stderr.isatty()
        click.echo(f"Running {name}: {total:,} runs{f', {kept:,} kept' if kept else ''}.", err=True)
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
        shown = self._done * PLAIN_LINES // self._total
        self._done += len(scored)
        self._passed += sum(result.passed for _, result in scored)
        self._bar.update(len(scored))
        if not self._terminal and self._done * PLAIN_LINES // self._total > shown:
            click.echo(
                f"{self._done:,} of {self._total:,} done, {self._passed:,} passed.", err=True
            )

    def record_model_version(self, version: str) -> None:
        pass

    def record_answers(self, runs: Sequence[Run]) -> None:
        pass

    def record_judgements(self, judged: Sequence[Judged]) -> None:
        pass

    def is_cancelled(self) -> bool:
        return False
