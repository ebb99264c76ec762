from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

import click

from evaluation.common.phrases import counted
from evaluation.common.text import printable
from registry.cli.base import open_registry

if TYPE_CHECKING:
    from registry.models import EvaluationBatch

MOST_DAYS = 36_500


@click.command()
@click.option(
    "--older-than",
    "days",
    required=True,
    type=click.IntRange(0, MOST_DAYS),
    metavar="DAYS",
    help="Batches that finished more than this many days ago.",
)
@click.option("--yes", is_flag=True, help="Remove them. Without it, they are only listed.")
def prune(days: int, yes: bool) -> None:
    """Remove old batches that no baseline, review, branch or kept batch depends on."""
    open_registry()
    from registry.services.prune import (
        old_batches,
        remove_batch,
        remove_sent_events,
        remove_unused_files,
        remove_unused_texts,
        shrink_database,
    )

    old = old_batches(finished_before=datetime.now(UTC) - timedelta(days=days))
    removed = 0
    for batch in old.removable:
        if not yes or remove_batch(batch.pk):
            click.echo(_describe(batch))
            removed += 1
    click.echo(f"{'Removed' if yes else 'Would remove'} {_batches(removed)}.")
    if kept := old.kept + len(old.removable) - removed:
        needs = "a baseline, a review, a branch's verdict or a kept batch needs"
        click.echo(f"Keeping {_batches(kept)} that {needs}.")
    if yes:
        remove_sent_events()
        remove_unused_texts()
        if files := remove_unused_files():
            click.echo(f"Removed {counted(files, 'uploaded file')} that no case has had.")
        if obstacle := shrink_database():
            click.echo(f"The database will reuse its free space. It was not shrunk: {obstacle}.")
    elif removed:
        click.echo("Nothing was removed. Add --yes to go ahead.")


def _describe(batch: "EvaluationBatch") -> str:
    runs, workflow = counted(batch.total_runs, "run"), printable(batch.workflow.name)
    return f"Batch {batch.pk}  {batch.completed_at:%Y-%m-%d}  {runs}  {workflow}"


def _batches(count: int) -> str:
    return f"{count} batch{'' if count == 1 else 'es'}"
