import click

from evaluation.common.phrases import counted
from registry.cli.base import open_registry


@click.command()
def ingest() -> None:
    """Move the runs that wait in the home's inbox into the database.

    Every command that opens the database does this first. Use this one before a backup.
    """
    click.echo(f"Ingested {counted(open_registry(), 'run')}.")
