from registry.admin.shared.pages import url
from registry.services.queue import worker
from tests import model_server
from tests.factories import BatchFactory
from tests.registry.admin.support import text_of


def test_a_comparison_says_that_cost_rose_and_shows_the_missed_limit(
    root, scene, model, monkeypatch
):
    monkeypatch.setattr(model_server, "SERVED_MODEL", None)
    same = {"workflow": scene.workflow, "prompt_version": scene.v1, "provider": "OPENAI"}
    old = BatchFactory(**same, model_name="gpt-4o-mini")
    limits = [{"metric": "cost", "maxIncrease": 0.2}]
    new = BatchFactory(**same, model_name="gpt-4o", thresholds=limits)
    worker.run_queued_batches()

    text = text_of(root.get(url("compare", baselineBatchId=old.pk, candidateBatchId=new.pk)))

    assert "A threshold was missed" in text
    assert "The spending for a case moved by a fifth or more" in text
    assert "cost at most 20% above the baseline from 0.00000585 to 0.0000975 (+1,567%)" in text
