"""Work whose holder died, stalled or lost the database."""

import re
import threading
from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta

import pytest
from django.db import InternalError, OperationalError, connection
from django.utils import timezone

from evaluation.scoring.score import RULESET_VERSION
from registry.models import Answer, EvaluationBatch, EvaluationRun, Result, Runner
from registry.services import results
from registry.services.ingest.inbox import ingest_inbox
from registry.services.queue import leases, worker
from tests.processes import POSTGRES, eventually
from tests.registry.api.support import GOOD, Api, asked, part

BATCHES = EvaluationBatch.objects.all()


@pytest.fixture(autouse=True)
def short_watch(monkeypatch):
    monkeypatch.setattr("registry.services.queue.leases.WATCH_SECONDS", 0.02)
    monkeypatch.setattr("registry.services.queue.leases.LOOK_EVERY_SECONDS", 0.01)


def expire(rows):
    rows.update(lease_expires_at=timezone.now() - timedelta(minutes=1))


def take_and_die(batch):
    assert worker.take_batch(BATCHES, batch["id"])
    expire(BATCHES)


def test_a_held_batch_is_left_to_its_holder(flow, model):
    batch = flow.queue()
    assert worker.take_batch(BATCHES, batch["id"])
    assert worker.take_batch(BATCHES, batch["id"]) is None
    assert flow.finish(batch)["status"] == "RUNNING"
    assert model.calls == []


@pytest.mark.parametrize(("deaths", "status"), [(4, "COMPLETED"), (5, "ERROR")])
def test_a_batch_that_keeps_killing_its_worker_ends(flow, deaths, status):
    batch = flow.queue()
    for _ in range(deaths):
        take_and_die(batch)
    ended = flow.finish(batch)
    assert ended["status"] == status
    assert ("5 workers in a row died" in str(ended["failureReasons"])) == (status == "ERROR")
    assert BATCHES.get().takeovers == (5 if status == "ERROR" else 0)


def test_stepping_aside_is_not_a_death(flow):
    batch, stop = flow.queue(), threading.Event()
    stop.set()
    for _ in range(worker.MOST_TAKEOVERS + 1):
        worker.run_batch(worker.take_batch(BATCHES, batch["id"]), stop)
    assert flow.finish(batch)["status"] == "COMPLETED"


def test_a_holder_that_was_taken_over_writes_nothing_more(committing, model):
    batch = committing.queue()

    def take_over_and_answer(_):
        with closing(connection):
            expire(BATCHES)
            assert worker.take_batch(BATCHES, batch["id"])
        return GOOD

    model.answer = take_over_and_answer
    assert committing.finish(batch)["status"] == "RUNNING"
    assert len(model.calls) == 1
    assert not Answer.objects.exists()


def test_a_holder_that_renews_while_it_is_watched_keeps_its_batch(flow, model, monkeypatch):
    batch = flow.queue()
    lease = worker.take_batch(BATCHES, batch["id"])
    expire(BATCHES)
    monkeypatch.setattr("registry.services.queue.leases.time.sleep", lambda _: lease.hold())

    assert flow.finish(batch)["status"] == "RUNNING"
    assert lease.renew()
    assert model.calls == []


def test_a_batch_from_before_an_upgrade_goes_on_if_nothing_in_it_scores_differently(flow):
    batch = flow.queue()
    BATCHES.update(ruleset_version="1")
    assert part(flow.finish(batch), "status", "rulesetVersion") == ("COMPLETED", RULESET_VERSION)


def test_a_batch_from_a_later_release_is_not_scored_under_other_rules(flow, model):
    batch = flow.queue()
    BATCHES.update(ruleset_version="99")
    assert "Retry the batch" in flow.finish(batch)["failureReasons"][0]
    assert model.calls == []


def test_the_sweep_finishes_a_cancellation_that_the_holder_never_saw(flow):
    batch = flow.queue()
    take_and_die(batch)
    assert flow.cancel(batch)["status"] == "CANCEL_REQUESTED"
    worker.tidy()
    assert flow.read(batch)["status"] == "CANCELLED"


def test_a_command_s_batch_is_never_run_by_the_worker_and_ends_when_the_command_dies(flow, model):
    batch = flow.queue()
    BATCHES.update(runner=Runner.COMMAND)
    assert worker.take_batch(BATCHES, batch["id"])
    worker.tidy()
    expire(BATCHES)
    assert flow.finish(batch)["status"] == "RUNNING"
    worker.tidy()
    assert part(flow.finish(batch), "status", "failureReasons") == ("ERROR", [worker.COMMAND_DIED])
    assert model.calls == []


def test_the_sweep_scores_an_output_that_a_dead_execution_captured(flow, model):
    run, runs = flow.run(), EvaluationRun.objects.all()
    runs.update(status="OUTPUT_CAPTURED", answer=Answer.objects.create(raw_output=GOOD))
    expire(runs)
    worker.tidy()
    assert flow.get(f"/evaluation-runs/{run['id']}")["status"] == "PASSED"
    assert model.calls == []


def test_a_dead_execution_is_freed_without_a_worker(flow):
    run = flow.run()
    EvaluationRun.objects.update(status="RUNNING")
    expire(EvaluationRun.objects.all())
    assert flow.execute(run)["status"] == "PASSED"
    (interrupted,) = flow.get(f"/evaluation-runs/{run['id']}/history")
    assert "server stopped" in interrupted["failureReasons"][0]


def test_a_paid_answer_waits_out_the_database(committing, model):
    flow, inserts = committing, []

    def fail_every_other(execute, sql, *rest):
        if sql.startswith('INSERT INTO "registry_answer"'):
            inserts.append(sql)
            if len(inserts) % 2:
                raise OperationalError("database is locked")
        return execute(sql, *rest)

    with connection.execute_wrapper(fail_every_other):
        assert flow.batch()["status"] == "COMPLETED"
        assert flow.execute(flow.run())["status"] == "PASSED"
    assert (len(inserts), len(model.calls), Answer.objects.count()) == (4, 2, 2)


@pytest.fixture
def committing(transactional_db, settings, model):
    """A workflow whose transactions are real."""
    settings.EVALREG_ON_LOOPBACK = True
    return Api().flow(cases="a")


def test_a_commit_that_succeeds_and_reports_failure_doubles_nothing(committing, model, monkeypatch):
    flow, commit, written, doubted = committing, connection.commit, [], []

    def note(execute, sql, *rest):
        written[:] = re.findall(r'^INSERT INTO "registry_(answer|result)"', sql) or written
        return execute(sql, *rest)

    def commit_and_fail():
        commit()
        if written:
            doubted.append(written.pop())
            raise OperationalError("server closed the connection unexpectedly")

    monkeypatch.setattr(connection, "commit", commit_and_fail)
    with connection.execute_wrapper(note):
        assert part(flow.batch(), "status", "completedRuns") == ("COMPLETED", 1)
        assert flow.execute(flow.run())["status"] == "PASSED"
    assert set(doubted) == {"answer", "result"}
    assert (len(model.calls), Answer.objects.count(), Result.objects.count()) == (2, 2, 2)


@pytest.fixture
def failing_inserts(settings, tmp_path):
    """The database refuses answers for as long as this is entered, with no prospect of passing."""
    settings.EVALREG_INBOX = tmp_path / "inbox"

    def fail(execute, sql, *rest):
        if sql.startswith('INSERT INTO "registry_answer"'):
            raise InternalError("the database is read-only")
        return execute(sql, *rest)

    return connection.execute_wrapper(fail)


def test_work_is_not_taken_over_while_its_answers_wait_in_the_inbox(
    committing, model, failing_inserts
):
    batch, run = committing.queue(), committing.run()
    with failing_inserts:
        committing.refused(503, "POST", f"/evaluation-runs/{run['id']}/execute")
        worker.attempt(worker.run_queued_batches)
    for rows in (BATCHES, EvaluationRun.objects.all()):
        expire(rows)
        assert leases.free_ids(rows) == []

    ingest_inbox()
    worker.tidy()

    assert committing.finish(batch)["status"] == "COMPLETED"
    assert committing.get(f"/evaluation-runs/{run['id']}")["status"] == "PASSED"
    assert len(model.calls) == 2


def test_a_holder_that_cannot_store_keeps_its_lease_until_its_calls_end(
    committing, model, failing_inserts, settings
):
    committing.case("b")
    batch, renewed = committing.queue(concurrency=2), []

    def outlast_the_lease(call):
        if asked(call) == "b":
            with closing(connection):
                eventually(lambda: list(settings.EVALREG_INBOX.glob("*.jsonl")))
                expire(BATCHES)
                held = BATCHES.filter(lease_expires_at__gt=timezone.now())
                renewed.append(eventually(held.exists, seconds=10))
        return GOOD

    model.answer = outlast_the_lease
    with failing_inserts:
        worker.attempt(worker.run_queued_batches)

    assert renewed == [True]
    assert ingest_inbox() == 1
    assert part(committing.finish(batch), "status", "passedRuns") == ("COMPLETED", 2)
    assert len(model.calls) == 2


def test_a_commit_that_lands_during_its_own_repeat_is_counted_once(flow, monkeypatch):
    batch, draft_result = flow.queue(), results.draft_result
    lease = worker.take_batch(BATCHES, batch["id"])
    with monkeypatch.context() as patch:
        patch.setattr("registry.services.recording.store.store_results", lambda *_: [])
        patch.setattr(worker, "close_batch", lambda *_, **__: None)
        worker.run_batch(lease, threading.Event())

    def draft_and_let_it_land(*arguments):
        monkeypatch.undo()
        results.score_captured(EvaluationRun.objects.all())
        return draft_result(*arguments)

    monkeypatch.setattr(results, "draft_result", draft_and_let_it_land)
    worker.close_batch(lease, reason="")
    batch = flow.read(batch)
    assert batch["status"] == "COMPLETED"
    assert batch["passedRuns"] == batch["totalRuns"] == Result.objects.count() == 2


on_postgresql = pytest.mark.skipif(not POSTGRES, reason="SQLite has no row locks")


@on_postgresql
def test_a_locked_batch_does_not_hold_up_the_queue(committing):
    locked, behind = committing.queue(), committing.queue()
    with closing(connection.copy()) as other, other.cursor() as cursor:
        # The limit only keeps a failure from hanging.
        cursor.execute("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '60s'")
        cursor.execute(f"SELECT 1 FROM registry_evaluationbatch WHERE id={locked['id']} FOR UPDATE")
        assert committing.finish(behind)["status"] == "COMPLETED"
        assert committing.read(locked)["status"] == "QUEUED"
        cursor.execute("ROLLBACK")
    assert committing.finish(locked)["status"] == "COMPLETED"


@contextmanager
def table_lock(table, mode):
    with closing(connection.copy()) as other, other.cursor() as cursor:
        # The limit only keeps a failure from hanging.
        cursor.execute("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '20s'")
        cursor.execute(f"LOCK TABLE {table} IN {mode} MODE")
        yield


@on_postgresql
def test_a_lease_is_not_free_while_a_lock_stops_only_writes(committing, monkeypatch):
    monkeypatch.setattr("registry.services.database.LOCK_WAIT_MS", 50)
    take_and_die(committing.queue())
    with (
        table_lock("registry_evaluationbatch", "SHARE"),
        pytest.raises(OperationalError, match="lock timeout"),
    ):
        leases.free_ids(BATCHES)
    assert leases.free_ids(BATCHES) == [BATCHES.get().pk]


@on_postgresql
def test_a_holder_that_waits_to_read_a_table_keeps_its_lease(committing, monkeypatch):
    monkeypatch.setattr("registry.services.database.LOCK_WAIT_MS", 50)
    batch, expiries = committing.queue(), []
    lease = worker.take_batch(BATCHES, batch["id"])

    def unlock_at_the_third_try(_):
        expiries.append(BATCHES.get().lease_expires_at)
        if len(expiries) == 3:
            lock.close()

    monkeypatch.setattr("registry.services.database.time.sleep", unlock_at_the_third_try)
    with ExitStack() as lock:
        lock.enter_context(table_lock("registry_batchcase", "ACCESS EXCLUSIVE"))
        worker.run_batch(lease, threading.Event())

    assert len(set(expiries)) == 3
    assert committing.read(batch)["status"] == "COMPLETED"


@on_postgresql
def test_a_holder_that_stalls_in_a_transaction_loses_its_lock_and_not_its_answer(
    committing, model, settings, caplog
):
    settings.EVALREG_LEASE_SECONDS = 1
    stalls = [True]

    def stall(execute, sql, *rest):
        if sql.startswith('INSERT INTO "registry_answer"') and stalls and stalls.pop():
            with closing(connection.copy()) as other, other.cursor() as cursor:
                free = "SELECT 1 FROM registry_evaluationbatch FOR NO KEY UPDATE SKIP LOCKED"
                eventually(lambda: cursor.execute(free).fetchall())
        return execute(sql, *rest)

    with connection.execute_wrapper(stall):
        assert committing.batch()["status"] == "COMPLETED"
    assert "Waiting for the database" in caplog.text
    assert len(model.calls) == 1
