import click

from evaluation.common.phrases import counted
from registry.cli.base import Refused, open_registry
from registry.inbox.folder import FAILED


@click.command()
def ingest() -> None:
    """Move the runs that wait in the home's inbox into the database.

    Every command that opens the database does this first. Use this one before a backup.
    """
    click.echo(f"Ingested {counted(open_registry(), 'run')}.")
    from registry.services.ingest.inbox import current_inbox

    inbox = current_inbox()
    if failed := [str(inbox.file(name, FAILED)) for name in inbox.names(FAILED)]:
        advice = "Give each the ending .jsonl to try again, or delete it. Its report is unaffected."
        raise Refused("\n".join(["The database lacks these runs:", *failed, advice]))
