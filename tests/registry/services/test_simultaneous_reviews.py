"""Reviews that race each other, a rescore and a worker, on real connections."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from django.db import connection

from evaluation.planner import REFRESH, RESCORE, RETRY, TOP_UP
from registry.models import EvaluationBatch
from registry.services import reruns, reviews
from registry.services.queue import worker
from tests.factories import BatchFactory, CaseFactory, WorkflowFactory
from tests.model_server import Status
from tests.processes import POSTGRES
from tests.registry.api.support import BAD, by_case

pytestmark = [
    pytest.mark.skipif(not POSTGRES, reason="SQLite has no row locks"),
    pytest.mark.django_db(transaction=True),
]
CASES = 6


@pytest.fixture
def batch(model):
    """Every run has failed, but for a last one that errored."""
    workflow = WorkflowFactory()
    CaseFactory.create_batch(CASES, workflow=workflow, expectedOutput={"status": "OTHER"})
    CaseFactory(workflow=workflow, name="last")
    model.answer = by_case(last=Status(400))
    made = BatchFactory(workflow=workflow)
    worker.run_queued_batches()
    model.answer = BAD
    return EvaluationBatch.objects.get(pk=made.pk)


def at_once(*jobs):
    """What each job returned, or the conflict that it met."""
    start = threading.Barrier(len(jobs))

    def run(job):
        try:
            start.wait(60)
            return job()
        except reviews.Superseded as conflict:
            return conflict
        finally:
            connection.close()

    with ThreadPoolExecutor(len(jobs)) as threads:
        return list(threads.map(run, jobs))


def review(run, score=100, **more):
    return partial(reviews.record_result, run=run, author=None, passed=True, score=score, **more)


def scores(batch):
    """Of its runs, once its totals are found to match them."""
    batch.refresh_from_db()
    results = [run.result for run in batch.runs.order_by("evaluation_case")]
    assert batch.passed_runs == sum(result.passed for result in results)
    assert batch.completed_runs == len(results)
    assert batch.score_sum == sum(result.score for result in results) * 100
    return [result.score for result in results]


def test_of_reviewers_who_saw_the_same_result_one_is_saved_and_the_rest_are_told(batch):
    child = reruns.rerun(RESCORE, batch)
    runs = [each.runs.earliest("evaluation_case") for each in (batch, child)] * 3
    saves = (review(run, n + 1, seen_result_id=run.result_id) for n, run in enumerate(runs))
    (saved,) = (each for each in at_once(*saves) if not isinstance(each, reviews.Superseded))
    worker.run_queued_batches()
    assert scores(batch)[0] == scores(child)[0] == saved.score
    assert [run.results.count() for run in runs[:2]] == [2, 2]


def test_reviews_in_a_batch_and_in_its_rescore_all_reach_both(batch):
    child = reruns.rerun(RESCORE, batch)
    worker.run_queued_batches()
    old, new = (list(each.runs.order_by("evaluation_case")[:CASES]) for each in (batch, child))
    at_once(*map(review, old[::2] + new[1::2]))
    assert scores(batch) == scores(child) == [100] * CASES + [0]


@pytest.mark.parametrize("policy", [RETRY, RESCORE])
def test_a_retry_or_a_rescore_misses_no_review_that_is_being_saved(batch, policy):
    def rerun_and_work():
        child = reruns.rerun(policy, batch)
        worker.run_queued_batches()
        return child

    child, *_ = at_once(rerun_and_work, *map(review, batch.runs.filter(status="FAILED")))
    worker.run_queued_batches()
    assert scores(batch) == scores(child) == [100] * CASES + [0]


@pytest.mark.parametrize("policy", [RETRY, TOP_UP, REFRESH, RESCORE], ids=lambda each: each.name)
def test_simultaneous_requests_make_one_batch(batch, policy):
    (made,) = set(at_once(*[partial(reruns.rerun, policy, batch)] * 4))
    assert list(batch.children.all()) == [made]
