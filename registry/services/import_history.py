"""Which revision of its case an edited row was made from."""

from collections import defaultdict
from collections.abc import Sequence

from evaluation.casefiles import CaseEntry
from evaluation.cases.case import Case
from registry.models import CaseRevision, EvaluationCase
from registry.services.import_rows import Mark, Rows


class History:
    """The earlier revisions of some cases, of which only those that a row needs are read."""

    def __init__(
        self, edited: Sequence[tuple[EvaluationCase, Case]], rows: Rows, *, any_row: bool
    ) -> None:
        self._rows = rows
        self.digests: dict[int, dict[str, int]] = defaultdict(dict)
        """The id of each revision of a case, by its digest, with the newest first."""
        moved_on = [case.pk for case, row in edited if rows.mark_of(row.name) != Mark.of(case)]
        revisions = CaseRevision.objects.filter(case__in=moved_on).order_by("-pk")
        for case_id, digest, pk in revisions.values_list("case", "digest", "pk"):
            self.digests[case_id][digest] = pk
        wanted: list[int] = []
        for case, row in edited:
            may_be_refitted = any_row or row.name in rows.by_id
            if marked := self._marked(case, row):
                wanted.append(marked)
            elif may_be_refitted and row.custom_checks != case.current.definition.custom_checks:
                wanted += (pk for pk in self.digests[case.pk].values() if pk != case.revision_id)
        self._revisions = CaseRevision.objects.in_bulk(wanted)

    def exported(self, case: EvaluationCase, row: CaseEntry) -> CaseEntry | None:
        """What a case was at its export, if it has changed since and the row says so."""
        mark, pk = self._rows.mark_of(row.case.name), self._marked(case, row.case)
        if not (mark and pk):
            return None
        task_type = mark.task_type_among(case.task_type, row.task_type)
        return CaseEntry(self._revisions[pk].definition, task_type, mark.enabled)

    def origin(self, case: EvaluationCase, row: Case) -> Case:
        """What a row was made from. With no mark, it is the newest revision with its checks."""
        if pk := self._marked(case, row):
            return self._revisions[pk].definition
        earlier = (self._revisions.get(pk) for pk in self.digests[case.pk].values())
        same = (r for r in earlier if r and r.definition.custom_checks == row.custom_checks)
        return next(same, case.current).definition

    def _marked(self, case: EvaluationCase, row: Case) -> int | None:
        digests = self.digests[case.pk]
        mark = digests and self._rows.mark_of(row.name)
        found = (pk for digest, pk in digests.items() if mark and digest.startswith(mark.revision))
        return next(found, None)
