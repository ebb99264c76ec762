"""New cases for a workflow, from an uploaded log."""

from typing import IO, NamedTuple

from evaluation.casefiles import CaseEntry, CaseList
from evaluation.casefiles.reading import within_limits
from evaluation.logs.collecting import Collection
from evaluation.logs.records import is_packed
from evaluation.logs.tally import Tally
from registry.models import Workflow
from registry.services.imports import export_cases


class Collected(NamedTuple):
    entries: CaseList
    tally: Tally
    system: str
    """The commonest system prompt, which the cases leave out."""


def collect_cases(
    *, workflow: Workflow, log: IO[bytes], filename: str, sample: int | None, redact: bool
) -> Collected:
    """Stores nothing. It leaves out the cases that the workflow has, so an import keeps edits."""
    entries = CaseList()
    if is_packed(log) and not filename.lower().endswith(".gz"):
        filename += ".gz"  # so that the limits on unpacking hold
    with Collection(redact=redact) as collection:
        collection.know(entry.case.as_fields() for entry in export_cases(workflow=workflow))
        collection.read(within_limits(log, filename), filename)
        for case in collection.new_cases(sample):
            entries.append(CaseEntry(case))
        return Collected(entries, collection.tally, collection.system_text())
