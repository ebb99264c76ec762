import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from evaluation.calibration.labels import GivenIn, read_labels
from evaluation.casefiles import (
    FORMATS,
    CaseEntry,
    CaseFileError,
    CaseList,
    cases_from_records,
    load_document,
    read_cases,
    write_cases,
)
from evaluation.casefiles.reading import read_records
from evaluation.casefiles.reconciling import Edits, Merged, changed_fields, merge
from evaluation.cases.case import Case, name_key
from evaluation.common.errors import suggest
from evaluation.common.files import replace_files
from evaluation.common.jsontext import dumps
from evaluation.common.phrases import counted, listing
from evaluation.common.text import clip
from evaluation.engine.environment import read_environment
from evaluation.rendering.wrapping import wrap
from registry.cli.base import Refused
from registry.cli.options import FILE
from registry.cli.remote import Remote
from registry.cli.remote_files import Pulled

CASES_IN_FULL = 50


@click.command()
@click.argument("path", metavar="[FILE]", type=FILE, required=False)
@click.option("--workflow", required=True, help="The workflow's name.")
@click.option("--labels", type=FILE, help="Write the reviews to this .jsonl file, for calibrate.")
@click.option("--all", "everything", is_flag=True, help="Take every case that differs.")
@click.option("--dry-run", is_flag=True, help="Show the difference and write nothing.")
def pull(
    path: Path | None, workflow: str, labels: Path | None, everything: bool, dry_run: bool
) -> None:
    """Write the cases of the registry at EVALREG_URL to a case file, and show the difference.

    A new file gets them all. An existing one gets what people added or changed in the registry,
    except where the file has changed that case too. With --labels, FILE may be left out.
    """
    if not (path or labels):
        raise click.UsageError("Name a case FILE, or --labels FILE, or both.")
    if path and labels and path.resolve() == labels.resolve():
        raise click.UsageError("Give the cases and the labels different files.")
    own = _own_labels(labels) if labels else []
    if path:
        _pull_cases(path, workflow, everything, dry_run)
    if labels:
        _pull_labels(labels, own, workflow, dry_run)


def _own_labels(path: Path) -> list[Any]:
    """The labels in the file that no pull wrote. A file of anything else is refused."""
    if path.suffix.lower() not in (".jsonl", ".ndjson"):
        raise Refused(f"Give {path} the ending .jsonl.")
    if not path.exists() or not (content := path.read_bytes()).strip():
        return []
    read_labels(content, filename=str(path))
    _, records = read_records(content, filename=str(path), keys=())
    return [each for _, each in records if not (each.get("givenIn") and each.get("inputDigest"))]


def _pull_labels(path: Path, own: list[Any], workflow: str, dry_run: bool) -> None:
    remote = Remote(read_environment())
    theirs = remote.json(f"{_route_of(remote, workflow)}/labels")
    if not dry_run:
        replace_files({path.resolve(): (f"{dumps(each)}\n".encode() for each in (*own, *theirs))})
    drawn = sum(each["givenIn"] == GivenIn.QUEUE for each in theirs)
    counts = f"{counted(len(theirs), 'label')} from reviewers, {drawn} of them drawn at random."
    kept = f" Its own {counted(len(own), 'label')} stayed." if own else ""
    ending = " Nothing was written (dry run)." if dry_run else ""
    click.echo(wrap(f"{path}: {counts}{kept}{ending}"))


def _pull_cases(path: Path, workflow: str, everything: bool, dry_run: bool) -> None:
    file_format = path.suffix.lower().removeprefix(".")
    file_format = {"yml": "yaml", "ndjson": "jsonl"}.get(file_format, file_format)
    if file_format not in FORMATS:
        raise Refused(f"Give {path} one of the endings .{', .'.join(FORMATS)}.")
    remote, ours = Remote(read_environment()), _cases_in(path, file_format)
    theirs, edits = _fetch(remote, workflow)
    merged = merge(ours, theirs, edits, everything=everything or not ours)
    if in_code := [entry.case.name for entry in merged.entries if entry.case.needs_code]:
        cases = listing("with a python check", in_code)[0]
        raise Refused(wrap(f"{cases} Only a suite file may name code, so nothing was written."))

    files = Pulled(remote, path, ours)
    if differs := bool(merged.added or merged.changed):
        entries = _with_ids(merged, ours, theirs)
        content = write_cases(map(files.with_paths, entries), file_format=file_format)
        if not dry_run:
            files.fetch()
            replace_files({path.resolve(): content})
    ending = " Nothing was written (dry run)." if dry_run and differs else ""
    counts = f"{len(merged.added)} added, {len(merged.changed)} changed"
    counts += f", {counted(len(files.lacking), 'new attachment')}" if files.lacking else ""
    click.echo(wrap(f"{path}: {counts if differs else 'nothing to take'}.{ending}"))
    for line in _difference(merged):
        click.echo(line)
    if merged.added and edits.suite_checks:
        click.echo(wrap("The suite's own `checks` are left out, since it adds them to every case."))


def _with_ids(merged: Merged, ours: CaseList, theirs: CaseList) -> Iterator[CaseEntry]:
    """In a file that is an export, each case has the id of the side that it came from."""
    taken = {*merged.added, *(new.case.name for _, new in merged.changed)}
    for entry in merged.entries:
        side = theirs if entry.case.name in taken and ours.case_ids else ours
        yield replace(entry, case_id=side.case_ids.get(entry.case.name))


def _cases_in(path: Path, file_format: str) -> CaseList:
    """Refuses a file that holds more than would be written back."""
    if not path.exists() or not path.stat().st_size:
        return CaseList()
    elsewhere = "Pull into a new file, and copy what you need."
    if file_format in ("json", "yaml"):
        with suppress(CaseFileError):
            document = load_document(path.read_bytes(), filename=str(path))
            if isinstance(document, dict) and len(document) > 1:
                raise Refused(f"{path} holds more than cases, as a suite does.\n{elsewhere}")
    try:
        return read_cases(path)
    except CaseFileError as error:
        # A table that needs a mapping could not be written back under its own headers.
        first = error.problems[0]
        cause = replace(first, message=first.message.partition(" Use --map")[0])
        shown = CaseFileError(error.source, [cause], error.unit) if cause != first else error
        raise Refused(f"{shown}\nThe file was left as it is. {elsewhere}") from None


def _route_of(remote: Remote, name: str) -> str:
    try:
        ids = {each["name"]: int(each["id"]) for each in remote.json("/api/workflows")}
    except (TypeError, KeyError, ValueError):
        raise remote.no_registry() from None
    found = [pk for known, pk in ids.items() if name_key(known) == name_key(name.strip())]
    if not found:
        raise Refused(wrap(f"The registry has no workflow '{clip(name)}'.{suggest(name, ids)}"))
    return f"/api/workflows/{found[0]}"


def _fetch(remote: Remote, name: str) -> tuple[CaseList, Edits]:
    cases = f"{_route_of(remote, name)}/evaluation-cases"
    records = [
        json.loads(line) for line in remote.text(f"{cases}/export?format=jsonl").splitlines()
    ]
    entries = cases_from_records(records, source="The registry", may_name_code=True)
    said, earlier = remote.json(f"{cases}/edits"), defaultdict(list)
    for version in said["earlierVersions"]:
        earlier[version["name"]].append(Case.stored(version["case"]["name"], version["case"]))
    edits = Edits({*said["editedCases"]}, {*said["addedCases"]}, earlier, said["suiteChecks"])
    return entries, edits


def _difference(merged: Merged) -> Iterator[str]:
    yield from _changes(merged.changed, "")
    yield from _changes(merged.conflicts, " (not taken)")
    notes = [
        *listing("also changed", [new.case.name for _, new in merged.changed[CASES_IN_FULL:]]),
        *listing("added", merged.added),
        *listing("only in the file, and kept", merged.only_in_file),
        *listing(
            "changed in the file too, and kept", [old.case.name for old, _ in merged.conflicts]
        ),
        *listing("from another branch or file, and not taken", merged.not_taken),
    ]
    if merged.conflicts or merged.not_taken:
        notes.append("--all takes the registry's side of every case.")
    if notes:
        yield ""
    yield from (wrap(note, "  ", "    ") for note in notes)


def _changes(pairs: list[tuple[CaseEntry, CaseEntry]], remark: str) -> Iterator[str]:
    for old, new in pairs[:CASES_IN_FULL]:
        yield "\n" + wrap(new.case.name + remark, "  ", "  ")
        for key, before, after in changed_fields(old, new):
            for sign, value in (("-", before), ("+", after)):
                if value is not None:
                    yield wrap(f"{key}: {clip(dumps(value), 1000)}", f"    {sign} ", "      ")
