"""Work that must not grow with a batch: queries are counted, never timed."""

import json

from django.db import connection
from django.test.utils import CaptureQueriesContext

from registry.models import EvaluationBatch, EvaluationRun, RunStatus
from registry.queries import comparisons
from registry.services import results
from tests.registry.api.support import GOOD

YES = json.dumps({"verdict": "yes", "reason": "It is."})


def test_scoring_and_reporting_load_no_field_row_by_row(api, model):
    model.answer = lambda call: YES if call.body["model"] == "judge" else GOOD
    counts = []
    for names in ("a", "abcde"):
        flow = api.flow(names)
        for name in names:
            flow.case(name, checks=[{"type": "judge", "criterion": "It is polite."}])
        made = flow.batch(judge={"provider": "OLLAMA", "modelName": "judge"})
        batch = EvaluationBatch.objects.get(pk=made["id"])
        EvaluationRun.objects.filter(batch=batch).update(status=RunStatus.OUTPUT_CAPTURED)

        with CaptureQueriesContext(connection) as queries:
            results.score_captured(batch.runs.all(), wait_for_judge=True)
            report = comparisons.report_of(batch, name="any")

        assert [case.status for case in report.results.cases] == ["PASSED"] * len(names)
        counts.append(len(queries))
    assert counts[0] == counts[1]
