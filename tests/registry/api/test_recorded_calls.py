"""An observed application's calls, from its report to the rows, the API and the pages."""

import json

import pytest
import yaml

from evaluation.engine.engine import EngineOptions
from evaluation.reports.answers import answers_path
from evaluation.reports.approved import replace_baseline
from evaluation.reports.format import load_report
from evaluation.reports.recorded import RecordedRun, RecordedRuns
from evaluation.reports.report_files import ReportFile
from evaluation.suites.plan import plan_suite
from evaluation.suites.running import SuiteRun
from evaluation.suites.sources import Sources
from evaluation.suites.suite import load_suite
from registry.admin.shared.pages import page_of, url
from registry.inbox import pushes
from registry.models import Answer, EvaluationBatch, Text
from registry.queries.tools import known_tools
from registry.services.prune import remove_batch, remove_unused_texts
from tests.evaluation.calls.recordings import RESULT, SYSTEM, calls, observed
from tests.registry.admin.conftest import login  # noqa: F401
from tests.registry.admin.support import text_of
from tests.registry.api.support import Api
from tests.registry.api.test_pushes import MARKUP, push

NAMES = ("early", "late")
SUITE = {
    "name": "orders",
    "provider": "PYTHON",
    "function": "app:answer",
    "observe": True,
    "cases": [{"name": name, "inputPayload": {"text": name}} for name in NAMES],
    "checks": [{"type": "contains", "value": "Sent"}],
}
EDITED = f"{SYSTEM}Be rude {MARKUP}."


@pytest.fixture
def events_of(api, settings, tmp_path):
    """Gives the push of a run whose answers made these calls, and approves the first such run."""
    (path := tmp_path / "suite.yaml").write_text(yaml.safe_dump(SUITE))
    baseline = tmp_path / "baselines" / "orders.json"

    def make(**options):
        runs = (RecordedRun(name, observed(question=name, **options), 0) for name in NAMES)
        plan = plan_suite(load_suite(path), tool_version="1")
        engine = EngineOptions(settings.EVALREG_ENVIRONMENT)
        report = (
            SuiteRun(plan, RecordedRuns(runs), ReportFile(tmp_path, "orders"), engine).run().path
        )
        if not baseline.exists():
            replace_baseline(baseline, report, answers_path(report), withhold=True)
        sent = [*pushes.run_events(Sources(load_report(report)))]
        return json.loads(json.dumps([*sent, *pushes.snapshot_events(load_report(baseline))]))

    return make


@pytest.fixture
def root(login):  # noqa: F811
    browser = login()
    browser.defaults["HTTP_HOST"] = "localhost"
    return browser


def pushed(events):
    return EvaluationBatch.objects.get(pk=push(events).json()["batchId"])


def test_calls_are_stored_with_each_long_text_once_until_they_are_pruned(events_of):
    batches = [pushed(events_of(tag=tag)) for tag in (1, 2)]
    run = batches[0].runs.get(revision__name="early")

    assert run.answer.calls == list(calls(question="early"))
    assert Text.objects.filter(content=SYSTEM).count() == 1
    assert not Answer.objects.filter(model_calls__isnull=True).exists()
    assert Text.objects.get(content=SYSTEM).answers.count() == 4
    shown = Api(base=f"/api/workflows/{run.workflow_id}").get(f"/evaluation-runs/{run.pk}")
    assert shown["modelCalls"][1]["request"] == calls(question="early")[1].request

    for batch, left in zip(batches, (True, False), strict=True):
        assert remove_batch(batch.pk)
        remove_unused_texts()
        assert Text.objects.exists() is left


def test_the_pages_show_the_steps_and_how_the_application_changed(events_of, root):
    old, new = pushed(events_of()), pushed(events_of(system=EDITED))

    review = root.get(page_of(new.runs.first()))
    for part in ("Step 2", "m-1", "Be rude", RESULT):
        assert part in text_of(review)
    for against in ({}, {"baselineBatchId": old.pk}):
        page = root.get(url("compare", candidateBatchId=new.pk, **against))
        assert "<ins>Be rude &lt;xss" in page.content.decode()
        assert MARKUP not in page.content.decode() + review.content.decode()
    same = root.get(url("compare", candidateBatchId=old.pk))
    assert "requests are the same" in text_of(same)


def test_the_tools_that_an_application_lists_are_known(events_of):
    batch = pushed(events_of(tools=[{"name": "never_called"}]))
    assert known_tools(batch.workflow) == ["find", "never_called"]


def test_a_replayed_batch_says_so_and_has_no_latency(events_of, root):
    old, events = pushed(events_of()), events_of()
    next(e for e in events if e["event"] == "answer")["answer"]["steps"][0]["replayed"] = True
    new = pushed(events)

    query = f"?baselineBatchId={old.pk}&candidateBatchId={new.pk}"
    found = Api(base=f"/api/workflows/{new.workflow_id}").get(f"/evaluation-batches/compare{query}")

    assert found["replayed"] == {"calls": 1, "outOf": 4}
    assert found["candidateUsage"]["latencyP95Ms"] is None
    assert "Replayed 1 of 4" in text_of(root.get(url("compare", candidateBatchId=new.pk)))


@pytest.mark.parametrize(
    "damage",
    [
        {"calls": ["missing"]},
        {"calls": ["a"], "pieces": {"a": {"dialect": "morse", "request": {}, "reply": {}}}},
        {"calls": ["a"] * 20_000, "pieces": {"a": {"request": {"$piece": "b"}}, "b": "x" * 10_000}},
    ],
)
def test_a_push_with_damaged_or_huge_calls_is_refused(events_of, damage):
    events = events_of()
    next(event for event in events if event["event"] == "answer").update(damage)

    reply = push(events)

    assert (reply.status_code, EvaluationBatch.objects.count()) == (400, 0)
    assert "line 4" in reply.content.decode()
