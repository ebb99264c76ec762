"""A new violation of a critical check leads the page, also against a batch of an older ruleset."""

import pytest

from registry.admin.shared.pages import url
from registry.models import EvaluationBatch, Result
from registry.services import baselines
from registry.services.queue import worker
from tests.factories import BatchFactory, CaseFactory
from tests.registry.admin.support import text_of


@pytest.mark.parametrize("gate", ["strict", "significant"])
@pytest.mark.parametrize("before", ["I cannot say.", "It is hunter2."])
def test_a_leak_is_new_unless_the_old_answers_show_it(root, model, gate, before):
    case = CaseFactory(scoringRules={"criticalForbiddenClaims": ["hunter2"]})

    def finished(answer):
        model.answer, batch = answer, BatchFactory(workflow=case.workflow)
        worker.run_queued_batches()
        batch.refresh_from_db()
        return batch

    approval = baselines.approve_baseline(batch=finished(before), name="prod", author=None)
    EvaluationBatch.objects.update(ruleset_version="2")
    Result.objects.update(ruleset_version="2", check_results=[])
    candidate = finished("Surely, hunter2.")

    page = root.get(
        url("compare", baselineId=approval.pk, candidateBatchId=candidate.pk, gate=gate)
    )

    is_new = "hunter2" not in before
    assert (page.context["found"].verdict == "REGRESSED") == is_new
    assert ("A critical check was violated." in text_of(page)) == is_new
    assert ("hunter2" in page.context["found"].reasons[0]) == is_new
    in_doubt = gate == "significant" and not is_new  # One case is too few for that gate.
    assert ("Hold to the strict gate" in text_of(page)) == in_doubt
