"""How an observed application changed between two runs, for a comparison to show.

The changes are those that blame would search. No source file is read, so a registry finds the same.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain

from evaluation.blame.edits import TEXTS, Edit
from evaluation.blame.pairing import Paired, Sent, paired, sent_in
from evaluation.blame.request_changes import RequestChanges
from evaluation.blame.sources import Sources
from evaluation.calls.withholding import withheld_calls
from evaluation.casefiles import CaseFileError
from evaluation.common.withheld import MARK
from evaluation.reports.answers import answers_if_any
from evaluation.reports.recorded import RecordedRuns
from evaluation.reports.report import Report, ReportError
from evaluation.reports.sample import Sample, sampled_calls


def changes_since(baseline: Report, runs: RecordedRuns) -> list[Edit]:
    if not baseline.path:
        return []
    with suppress(ReportError, CaseFileError):
        new = sampled_calls(runs, runs.case_names())
        return changes_between(sampled_calls(answers_if_any(baseline, baseline.path), new), new)
    return []


def changes_between(baseline: Sample, candidate: Sample) -> list[Edit]:
    """Reads only the cases that have calls on both sides, so that an error is no change.

    What a single case shows may be its own text or seed, unless it is a tool or the model.
    """
    names = [name for name in candidate if name in baseline]
    old, new = (
        {name: sent_in(withheld_calls(side[name])) for name in names}
        for side in (baseline, candidate)
    )
    requests, least = [*paired(old, new, Sources())], min(len(names), 2)
    changes, cases = RequestChanges(requests, Sources()), defaultdict(set)
    for request in requests:
        for number in request.changes.values():
            cases[number].add(request.case)
    edits = [*_other_apis(requests)]
    for number in range(len(changes)):
        found = changes.edits(frozenset([number]))
        if len(cases[number]) >= least or found[0].field.startswith(("tools.", "model")):
            edits += found
    matched = {sent for each in requests if each.is_sure for sent in (each.before, each.after)}
    edits += (Edit(field, text, "") for field, text in _only_in(old, new, matched, least))
    edits += (Edit(field, "", text) for field, text in _only_in(new, old, matched, least))
    return _once_each(edits)


def _other_apis(requests: Iterable[Paired]) -> Iterator[Edit]:
    """Blame cannot undo a move to another API, so it does not count that as a change."""
    for request in requests:
        before, after = request.before, request.after
        if request.is_sure and before.dialect != after.dialect:
            yield Edit("dialect", before.dialect.value, after.dialect.value)
            old, new = (side.parts.settings.get("model") for side in (before, after))
            if old != new:
                yield Edit("model", old, new)


def _only_in(
    side: Mapping[str, Sequence[Sent]],
    other: Mapping[str, Sequence[Sent]],
    matched: set[Sent],
    least: int,
) -> list[tuple[str, str]]:
    """The shared sentences of whole prompts that the other side never sends, as of a new step."""
    known = {text for sent in chain(*other.values()) for text in sent.sentences}
    counts = Counter[tuple[str, str]]()
    for requests in side.values():
        texts = (each for sent in requests if sent not in matched for each in sent.texts.items())
        counts.update({(field, text.strip()): 1 for field, cut in texts for text in cut})
    return [
        (field, text)
        for (field, text), count in counts.items()
        if count >= least and text and text not in known and not MARK.search(text)
    ]


def _once_each(edits: Iterable[Edit]) -> list[Edit]:
    """Settings lead, then tools, then texts. A tool that each case fills in is still one tool."""
    first: dict[object, Edit] = {}
    for edit in edits:
        is_tool = edit.field.startswith("tools.")
        first.setdefault(edit.field if is_tool else repr(edit[:3]), edit)
    return sorted(first.values(), key=lambda e: (e.field in TEXTS, e.field.startswith("tools.")))
