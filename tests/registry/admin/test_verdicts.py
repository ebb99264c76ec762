"""The overview, the comparison and the queue follow the baseline's gate, and agree."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from evaluation.comparison.verdict import decide
from evaluation.planner import RESCORE
from registry.admin.shared.pages import page_of, url
from registry.queries import review_queues
from registry.services import baselines, reruns, reviews
from registry.services.verdicts import store_due_verdicts
from tests.factories import BatchFactory, CaseFactory, WorkflowFactory
from tests.registry.admin import support
from tests.registry.admin.support import BAD, GOOD, Form, answered, text_of


def approve(batch, **fields):
    return baselines.approve_baseline(batch=batch, name="production", author=None, **fields)


def review(run, passed, **fields):
    reviews.record_result(run=run, author=None, passed=passed, score=100 * passed, **fields)


def overview(client):
    """The comparison behind the only workflow's verdict, and the overview's text."""
    main, text = support.overview(client)
    return next(iter(main.held), None), text


def test_noise_holds_and_a_break_is_counted_in_cases_under_the_baselines_gate(root):
    workflow = WorkflowFactory()
    for number in range(10):
        CaseFactory(workflow=workflow, name=f"case{number}")

    def batch(*passes):
        passes = [*passes, *[5] * (10 - len(passes))]
        answers = [BAD if run >= count else GOOD for count in passes for run in range(5)]
        return answered(workflow, answers, repeats=5)

    old = batch(4, 4, 3)
    Form(root.get(page_of(old, "approve")), "gate").send()
    batch(3, 3, 4)
    pair, verdict = overview(root)
    assert "Holds" in verdict
    assert "against production (−2.00, within chance) significant gate" in verdict
    assert "to review" not in verdict
    assert "All 10 Within chance 3 Unchanged 7" in text_of(root.get(pair.url))
    assert "Regressed 2" in text_of(root.get(f"{pair.url}&gate=strict"))

    broken = batch(3, 5, 4, 0)
    pair, verdict = overview(root)
    assert "Regressed" in verdict
    assert "1 regression to review" in verdict
    assert "3 failed cases" in text_of(root.get(url("index")))
    compared = text_of(root.get(pair.url))
    assert "All 10 Regressed 1 Within chance 3" in compared
    assert f"Candidate batch {broken.pk} 84.00 7 3 0" in compared
    queue = root.get(url("review", queue="regressions", **pair.parameters), follow=True)
    assert queue.context["run"].revision.name == "case3"
    assert "Runs of 1 worse case: 5 left" in text_of(queue)

    approve(old, gate="strict")
    assert "that baseline has been replaced" in overview(root)[1]
    assert "has been replaced" in text_of(root.get(pair.url))


def test_what_the_significant_gate_cannot_decide_is_left_to_a_reviewer(root, scene):
    approve(scene.old, gate="significant")
    answered(scene.workflow, [GOOD, GOOD, BAD])
    pair, verdict = overview(root)
    assert "No verdict" in verdict
    assert "1 worse case to review" in verdict
    assert "Undecided broken" in text_of(root.get(pair.url))


@pytest.fixture
def comparisons(monkeypatch):
    made = []
    monkeypatch.setattr(
        "registry.queries.comparisons.decide", lambda *sides: made.append(sides) or decide(*sides)
    )
    return made


@pytest.mark.parametrize("approved", [False, True])
def test_a_queue_is_worked_through_on_one_comparison(root, scene, comparisons, approved):
    if approved:
        approve(scene.old)
    good = answered(scene.workflow, [GOOD] * 3)
    new = answered(scene.workflow, [BAD, GOOD, BAD])
    held, _ = overview(root)
    pair = held.parameters if held else {"baselineBatchId": good.pk, "candidateBatchId": new.pk}
    comparisons.clear()
    page = root.get(url("review", queue="regressions", **pair), follow=True)

    page = Form(page, "score").send(passed="pass", score=100)

    assert "Regressions: 1 left" in text_of(page)
    assert ("1 regression to review" in overview(root)[1]) == approved
    assert len(comparisons) == (0 if approved else 1)


def test_the_comparison_of_two_batches_follows_a_review_of_either(root, scene):
    def verdict():
        return root.get(scene.comparison).context["found"].verdict

    assert verdict() == "REGRESSED"
    review(scene.regressed, True)
    assert verdict() == "HOLDS"
    review(scene.new.runs.get(revision__name="mended"), False)
    review(scene.old.runs.get(revision__name="mended"), False)
    assert verdict() == "HOLDS"
    review(scene.old.runs.get(revision__name="mended"), True)
    assert verdict() == "REGRESSED"


def test_a_verdict_follows_a_review_that_stands_in_for_the_checks(root, scene):
    approve(scene.old)
    manual = BatchFactory(workflow=scene.workflow, provider="MANUAL")
    for run in manual.runs.all():
        review(run, True, raw_output=GOOD)
    assert "Holds" in overview(root)[1]
    review(manual.runs.get(revision__name="steady"), False)
    assert "Regressed" in overview(root)[1]


def test_the_overview_says_when_reviewers_failed_what_the_checks_passed(root, scene):
    approve(scene.old)
    new = answered(scene.workflow, [GOOD, BAD, GOOD])
    for name in ("steady", "mended"):
        review(new.runs.get(revision__name=name), False, reviewer_notes="Rude.")

    pair, verdict = overview(root)
    assert "Holds" in verdict
    for address in (url("index"), pair.url):
        assert f"Reviewers failed 1 run of batch {new.pk} that" in text_of(root.get(address))
    listed = root.get(page_of(new, status="FAILED_BY_REVIEWERS"))
    assert [run.revision.name for run in listed.context["page"]] == ["steady"]
    assert "Rude." in text_of(listed)


def test_a_regressed_batch_says_when_reviewers_passed_what_the_checks_failed(root, scene):
    approve(scene.old)
    worse, same = (answered(scene.workflow, [GOOD, *two]) for two in ([GOOD, BAD], [BAD, GOOD]))
    store_due_verdicts()
    assert "Reviewers passed" not in text_of(root.get(page_of(worse)))
    for batch in (worse, same):
        review(batch.runs.get(status="FAILED"), True)
    store_due_verdicts()

    assert "Reviewers passed 1 run that the checks failed" in text_of(root.get(page_of(worse)))
    assert "Reviewers passed" not in text_of(root.get(page_of(same)))


@pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL plans by a table's size")
def test_finding_the_reviewed_runs_reads_no_others(scene):
    with CaptureQueriesContext(connection) as queries:
        review_queues.reviewed(scene.new)
        review_queues.failed_by_reviewers([scene.new.pk]).count()
        review_queues.passed_by_reviewers(scene.new).count()
    plans = [connection.cursor().execute(f"EXPLAIN QUERY PLAN {q['sql']}") for q in list(queries)]
    assert ["runs_reviewed" in str(plan.fetchall()) for plan in plans] == [True] * 3
    assert "runs_with_outdated_review" in review_queues.outdated([scene.workflow.pk]).explain()


@pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL plans by a table's size")
def test_the_overview_counts_cases_without_reading_or_sorting_them(scene, root):
    with CaptureQueriesContext(connection) as queries:
        root.get("/admin/")
    [count] = [q["sql"] for q in queries if 'FROM "registry_evaluationcase"' in q["sql"]]
    plan = connection.cursor().execute(f"EXPLAIN QUERY PLAN {count}").fetchall()
    [step] = [step for *_, step in plan if "registry_evaluationcase" in step]
    assert "COVERING INDEX cases_by_enabled" in step


def test_rescoring_or_rerunning_the_baseline_leaves_a_regression_in_view(root, scene):
    approve(scene.old)
    new = answered(scene.workflow, [GOOD, GOOD, BAD])
    for _ in range(2):
        rescored = reruns.rerun(RESCORE, scene.old)
    approve(rescored)
    assert support.overview(root)[0].latest == new
    assert root.get(url("compare")).context["candidate"] == new

    approve(answered(scene.workflow, [GOOD, BAD, GOOD], prompt_version=scene.v1))
    assert f"Regressed {new} against production" in overview(root)[1]

    approve(answered(scene.workflow, [GOOD] * 3))
    assert "is the baseline production" in text_of(root.get(url("index")))


def test_an_approver_retires_a_baseline(login, scene):
    replaced, current = approve(scene.old), approve(scene.old)
    approver, retire = login("approver"), page_of(current, "retire")
    assert login("editor").post(retire).status_code == 403
    assert "already replaced" in text_of(approver.post(page_of(replaced, "retire")))
    assert retire in approver.get(page_of(scene.workflow)).content.decode()

    assert "Every baseline is retired" in text_of(approver.post(retire, follow=True))

    current.refresh_from_db()
    assert current.retired_by == approver.user
