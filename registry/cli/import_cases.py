from pathlib import Path

import click

from evaluation.casefiles import matching_files, parse_mapping, read_case_files
from evaluation.casefiles.problems import quote
from evaluation.common.phrases import counted, listing
from evaluation.rendering.wrapping import wrap
from registry.cli.base import Refused, open_registry
from registry.cli.options import FILE, warn


@click.command("import")
@click.argument("path", metavar="FILE", type=FILE)
@click.option("--workflow", required=True, help="The workflow's name; it is created if need be.")
@click.option(
    "--map",
    "mapping",
    multiple=True,
    metavar="COLUMN=FIELD",
    help="Such as text=input.message, or id=ignore. Repeatable.",
)
@click.option("--sheet", help="The sheet to read, in a workbook with several.")
@click.option(
    "--overwrite", is_flag=True, help="Take the file's row where the registry changed the case too."
)
@click.option(
    "--spelling",
    type=click.Choice(["exported", "file"]),
    help="Which to store where an exported table now has 7 for 007.",
)
@click.option("--dry-run", is_flag=True, help="Print the counts and store nothing.")
def import_cases(
    path: Path,
    workflow: str,
    mapping: tuple[str, ...],
    sheet: str | None,
    overwrite: bool,
    spelling: str | None,
    dry_run: bool,
) -> None:
    """Load a case file into the registry, matching cases by id or name."""
    entries = read_case_files(
        matching_files(Path(), str(path)), columns=parse_mapping(mapping), sheet=sheet
    )
    open_registry()
    from django.db import transaction

    from registry.services import imports, workflows
    from registry.services.import_changes import Options, Side, Spelling

    options = Options(
        otherwise=Side.FILE if overwrite else None,
        spelling=Spelling(spelling) if spelling else None,
        author=path.resolve().as_uri(),  # The command has no login.
    )
    with transaction.atomic():
        into = workflows.ensure_workflow(name=workflow)
        try:
            imported = imports.import_cases(workflow=into, entries=entries, options=options)
        except imports.Conflicts as conflicts:
            raise Refused(wrap(str(conflicts.advising("--overwrite")))) from None
        except imports.Respelt as respelt:
            raise Refused(wrap(str(respelt.advising("--spelling=")))) from None
        transaction.set_rollback(dry_run)
    counts = ", ".join(f"{count} {fate}" for fate, count in imported.counts.items())
    ending = " Nothing was stored (dry run)." if dry_run else ""
    click.echo(wrap(f"{into.name}: {counts}.{ending}"))
    for column, count in imported.missing_columns.items():
        critical = " That includes a critical check." if column in imported.critical_columns else ""
        removed = f"{'would be' if dry_run else 'was'} removed from {counted(count, 'case')}"
        warn(f"The file has no column {quote(column)}, so that {removed}.{critical}")
    for old, new in imported.renamed_inputs.items():
        warn(f"The input {quote(old)} {'would be' if dry_run else 'was'} renamed to {quote(new)}.")
    for notice in imported.notices:
        warn(notice.message)
    for doubles in listing("added with an existing case's input", list(imported.same_input)):
        warn(f"{doubles} To rename a case, edit an export, which has its id.")
