"""A page of a large batch opens without reading every result."""

import re
from html import unescape

from registry.admin.shared.pages import page_of, url
from registry.services import verdicts
from registry.services.baselines import approve_baseline
from registry.services.queue import worker
from registry.services.reviews import record_result
from tests.factories import CaseFactory
from tests.registry.admin.support import BAD, answered, text_of


def test_its_pass_rates_are_fetched_after_its_page(root, scene, monkeypatch):
    CaseFactory(workflow=scene.workflow, tags=["refunds"])
    batch = answered(scene.workflow, [BAD] * 4)
    assert "Tag refunds" in text_of(root.get(page_of(batch)))
    monkeypatch.setattr("registry.admin.batch_pages.MOST_RUNS_READ", 2)
    page = root.get(page_of(batch))
    assert "Tag refunds" not in text_of(page)
    (address,) = re.findall(r'data-load="([^"]*)"', page.content.decode())
    assert "Tag refunds" in text_of(root.get(unescape(address)))


def test_its_pass_rates_are_worked_out_again_only_after_a_review(root, scene, monkeypatch):
    CaseFactory(workflow=scene.workflow, tags=["refunds"], requiredFacts=["monday"])
    batch = answered(scene.workflow, [BAD] * 4)
    address = page_of(batch, "measures")
    assert "0 of 1" in text_of(root.get(address))
    with monkeypatch.context() as patch:
        patch.delattr("registry.admin.batch_pages.latest_results")
        assert "0 of 1" in text_of(root.get(address))
    record_result(run=batch.runs.latest("pk"), author=None, passed=True, score=100)
    assert "1 of 1" in text_of(root.get(address))


def test_with_no_baseline_it_is_compared_only_when_asked(root, scene, monkeypatch):
    monkeypatch.setattr(verdicts, "LARGE", 2)
    answered(scene.workflow, [BAD] * 3)
    page = root.get(url("compare", candidateBatchId=scene.new.pk))
    assert "no comparison was stored" in text_of(page)
    assert (page.context["against"], page.context["candidate"]) == (scene.old, scene.new)


def test_its_comparison_waits_for_the_worker_in_the_browser(root, scene, monkeypatch):
    monkeypatch.setattr(verdicts, "LARGE", 2)
    approve_baseline(batch=scene.old, name="production", author=None)
    address = url("compare", candidateBatchId=answered(scene.workflow, [BAD] * 3).pk)
    worker.beat()
    assert b"data-wait" in root.get(address).content
    verdicts.store_due_verdicts()
    page = root.get(address, follow=True)
    assert b"data-wait" not in page.content
    assert "Regressed" in text_of(page)
