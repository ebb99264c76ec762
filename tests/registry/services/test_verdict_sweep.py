"""Each verdict is stored once, whatever happens while it is being worked out."""

# ruff: noqa: F811
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from registry.admin.shared.pages import url
from registry.models import ComparisonPart, EvaluationBatch, StoredComparison, Worker
from registry.queries import findings
from registry.services import verdicts
from registry.services.baselines import approve_baseline
from registry.services.cases import update_case
from registry.services.prune import remove_batch
from registry.services.queue import worker
from registry.services.reviews import record_result
from tests.factories import BatchFactory, CaseFactory
from tests.registry.admin.conftest import login, root, scene  # noqa: F401
from tests.registry.admin.support import BAD, GOOD, answered, text_of

pytestmark = pytest.mark.django_db


@pytest.fixture
def workflow(scene):
    approve_baseline(batch=scene.old, name="production", author=None)
    verdicts.store_due_verdicts()
    return scene.workflow


def verdict_of(batch):
    batch.refresh_from_db()
    return "pending" if batch.awaits_verdict else batch.verdict


def meanwhile(monkeypatch, act):
    """Has `act` see each batch just after its verdict is worked out."""
    work_out = verdicts.work_out
    monkeypatch.setattr(verdicts, "work_out", lambda b: (work_out(b), act(b))[0])


@pytest.mark.parametrize("survives", [True, False])
def test_a_request_leaves_a_large_batch_to_a_worker_while_one_lives(
    workflow, monkeypatch, survives
):
    batch, steps = answered(workflow, [BAD] * 3), []
    monkeypatch.setattr(verdicts, "LARGE", 2)
    meanwhile(monkeypatch, lambda _: steps.append("compared"))
    worker.beat()

    def wait(_):
        steps.append("waited")
        verdicts.store_due_verdicts() if survives else Worker.objects.update(stopped=True)

    monkeypatch.setattr(verdicts.time, "sleep", wait)
    assert verdicts.ensure_verdict(batch).verdict == "REGRESSED"
    assert steps == ["waited", "compared"]


def test_new_batches_go_before_old_ones_and_those_go_newest_first(workflow, monkeypatch):
    first, second = (answered(workflow, [BAD] * 3) for _ in range(2))
    EvaluationBatch.objects.filter(pk__gte=first.pk).update(verdict_state="OLD")
    approve_baseline(batch=second, name="production", author=None)
    order, new = [], []

    def note(batch):
        order.append(batch)
        new.extend([] if new else [answered(workflow, [BAD] * 3)])

    meanwhile(monkeypatch, note)
    verdicts.store_due_verdicts()

    assert order == [second, *new, first]
    assert [*map(verdict_of, order)] == ["REGRESSED", "HOLDS", "REGRESSED"]


def test_a_fault_is_no_verdict_and_holds_up_no_other_batch(workflow, monkeypatch):
    damaged, sound = (answered(workflow, [GOOD] * 3) for _ in range(2))
    meanwhile(monkeypatch, lambda batch: 1 / (batch != damaged))

    verdicts.store_due_verdicts()

    assert (verdict_of(damaged), verdict_of(sound)) == ("NO_VERDICT", "HOLDS")
    assert "ZeroDivisionError" in damaged.verdict_reasons[0]


@pytest.mark.parametrize(("deaths", "verdict"), [(2, "HOLDS"), (verdicts.MOST_TRIES, "NO_VERDICT")])
def test_another_worker_takes_over_from_one_that_died(workflow, monkeypatch, deaths, verdict):
    batch = answered(workflow, [GOOD] * 3)

    def die(_):
        raise SystemExit

    with monkeypatch.context() as dying:
        meanwhile(dying, die)
        for _ in range(deaths):
            with pytest.raises(SystemExit):
                verdicts.store_due_verdicts()
            verdicts.store_due_verdicts()
            assert verdict_of(batch) == "pending"
            EvaluationBatch.objects.update(verdict_tried_at=workflow.created_at.replace(year=2000))
    verdicts.store_due_verdicts()

    assert verdict_of(batch) == verdict


def test_a_verdict_that_a_new_result_overtook_is_not_stored(workflow, monkeypatch):
    batch = BatchFactory(workflow=workflow, provider="MANUAL")
    for run in batch.runs.all():
        record_result(run=run, author=None, passed=True, score=100, raw_output=GOOD)
    late = [run]

    def overtake(_):
        if late:
            record_result(run=late.pop(), author=None, passed=False, score=0)

    meanwhile(monkeypatch, overtake)
    verdicts.store_due_verdicts()

    assert (verdict_of(batch), batch.comparisons.count()) == ("REGRESSED", 1)


@pytest.mark.parametrize(
    ("edit", "heading"),
    [
        (
            {"requiredFacts": ["tuesday"]},
            "Cases have been added since, and the checks have changed",
        ),
        ({"enabled": False}, "The checks have changed since"),
    ],
)
def test_a_stored_comparison_notices_a_later_edit(workflow, root, edit, heading):
    batch = answered(workflow, [GOOD] * 3)

    def page():
        return text_of(root.get(url("compare", candidateBatchId=batch.pk), follow=True))

    assert "checks have changed" not in page()
    CaseFactory(workflow=workflow)
    assert "checks have changed" not in page()
    update_case(case=workflow.cases.first(), fields=edit)
    assert heading in page()


def test_the_page_and_the_queue_read_what_was_stored(workflow, root, monkeypatch):
    monkeypatch.setattr(findings, "CASES_A_PART", 7)
    CaseFactory.create_batch(117, workflow=workflow)
    approve_baseline(batch=answered(workflow, [GOOD] * 120), name="production", author=None)
    batch = answered(workflow, [GOOD, BAD] * 60)
    verdicts.store_due_verdicts()
    pair = {"baselineId": workflow.baselines.last().pk, "candidateBatchId": batch.pk}

    def shown(**more):
        views = ({}, {"page": 2}, {"page": 3}, {"outcome": "UNCHANGED", "page": 2})
        return [text_of(root.get(url("compare", **pair, **view, **more))) for view in views]

    fresh = shown(alpha=0.04)
    monkeypatch.setattr("registry.queries.comparisons.decide", None)
    with CaptureQueriesContext(connection) as queries:
        assert shown() == fresh
    assert "All 120 Regressed 60 Unchanged 60" in fresh[0]
    assert not any('FROM "registry_result"' in query["sql"] for query in queries)
    queue = root.get(url("review", queue="regressions", **pair), follow=True)
    assert "Regressions: 60 left" in text_of(queue)

    assert remove_batch(batch.pk)
    assert not StoredComparison.objects.filter(batch=batch.pk)
    assert not ComparisonPart.objects.exclude(comparison__in=StoredComparison.objects.all())
