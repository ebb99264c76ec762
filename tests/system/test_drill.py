"""A seeded part of the fault drill, and proof that its checks can fail."""

from dataclasses import replace

import psycopg
import pytest

from benchmarks.drill.checks import COMPLETE, Evidence, Run, Served, Stored, Told, violations
from benchmarks.drill.faults import FAULTS, strike
from benchmarks.drill.news import News, StoredVerdict, unheard
from benchmarks.drill.rig import QUEUE, deployed
from benchmarks.drill.servers import missing_programs
from tests.processes import eventually
from tests.webhook_server import Post

BY_NAME = {fault.name: fault for fault in FAULTS}
EMBEDDED = [
    "worker SIGKILL",
    "worker SIGTERM",
    "worker paused",
    "cancel racing completion",
    "SIGKILL in an ingest by `evalreg run`",
    "provider resets",
    "application killed in mid-stream",
    "observer killed in mid-stream",
    "provider killed in mid-stream",
]
TEAM = [
    "worker paused in a transaction",
    "Redis stopped",
    "Redis flushed",
    "PostgreSQL restarted",
    "message doubled",
]
needs_servers = pytest.mark.skipif(
    bool(missing_programs()), reason=f"not on the PATH: {', '.join(missing_programs())}"
)


@pytest.mark.parametrize("team", [False, pytest.param(True, marks=needs_servers)])
def test_no_fault_loses_or_doubles_a_result(shortcuts, team):
    with deployed(shortcuts, team=team) as rig:
        for name in TEAM if team else EMBEDDED:
            seen, _ = strike(rig, BY_NAME[name], seed=name)
            assert seen
            assert [problem for each in seen for problem in violations(each)] == [], name


A = Run(1, "a", "first", "PASSED", 1, 100, 1)
B = Run(2, "b", "third", "FAILED", 2, 12.5, 1)
CALLS = [Served("a", "first"), Served("b", "second"), Served("b", None), Served("b", "third")]
BEFORE, AFTER = Stored("RUNNING", (1, 0, 0, 10000), [A]), Stored(COMPLETE, (1, 1, 0, 11250), [A, B])
TOLD = Told(COMPLETE, {"a": ("first", "PASSED", 100), "b": ("third", "FAILED", 12.5)})
SOUND = Evidence("ab", BEFORE, 2, AFTER, CALLS, COMPLETE, in_flight=1, told=TOLD)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ({"before": AFTER}, "missed the batch"),
        ({"before": Stored("RUNNING", (0, 0, 0, 0), [])}, "missed the batch"),
        ({"after": AFTER._replace(status="RUNNING")}, "is RUNNING"),
        ({"after": AFTER._replace(runs=[A, B, B._replace(id=3)])}, "Run twice"),
        ({"after": BEFORE._replace(status=COMPLETE)}, "lacks ['b']"),
        ({"after": AFTER._replace(runs=[A, B._replace(results=2)])}, "exactly once"),
        ({"after": AFTER._replace(totals=(2, 0, 0, 11250))}, "The totals"),
        ({"after": AFTER._replace(totals=(1, 1, 0, 11251))}, "The totals"),
        ({"after": AFTER._replace(runs=[A._replace(id=9), B])}, "Lost or changed"),
        ({"after": AFTER._replace(runs=[A._replace(result=9), B])}, "Lost or changed"),
        ({"after": AFTER._replace(runs=[A, B._replace(output="first")])}, "model's answer"),
        ({"calls": [*CALLS, Served("a", None)]}, "Called again"),
        ({"struck": ["b"]}, "although the stream broke"),
        ({"booked": {"a": {"a", "b"}}}, "another case's calls"),
        ({"booked": {"a": set()}}, "or none"),
        ({"in_flight": 0}, "thrown away"),
        ({"ending": None}, "missed the executions"),
        ({"told": TOLD._replace(status="CANCELLED")}, "report is CANCELLED"),
        ({"told": Told(COMPLETE, TOLD.runs | {"b": ("second", "FAILED", 12.5)})}, "differ"),
        ({"told": Told(COMPLETE, TOLD.runs | {"c": ("fourth", "PASSED", 100)})}, "differ"),
    ],
)
def test_each_check_can_fail(damage, words):
    assert list(violations(SOUND)) == []
    assert words in " ".join(violations(replace(SOUND, **damage)))


def test_no_event_is_lost_around_a_verdict(shortcuts):
    with deployed(shortcuts, team=False) as rig:
        for name in ("SIGKILL between the verdict and its event", "receiver down"):
            strike(rig, BY_NAME[f"webhook: {name}"], seed=name)  # It raises what it finds.
        assert len(rig.receiver.taken) >= 4


WANTED = {1: "REGRESSED", 2: "HOLDS", 3: "HOLDS"}
VERDICTS = {pk: StoredVerdict(True, verdict, 1) for pk, verdict in WANTED.items()}
WORSE, MENDED, STILL = (
    Post(f"msg_{pk}", 0, "/", {"batchId": pk, "verdict": verdict}, True, 200)
    for pk, verdict in WANTED.items()
)
HEARD = News(WANTED, VERDICTS, [WORSE._replace(status=503), WORSE, WORSE, MENDED])


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ({"posts": [WORSE._replace(status=503), MENDED]}, "were lost: [(1, 'REGRESSED')]"),
        ({"posts": [WORSE, MENDED, WORSE]}, "was owed"),
        ({"posts": [WORSE, MENDED, STILL]}, "was owed"),
        ({"posts": [WORSE._replace(id="other", status=503), WORSE, MENDED]}, "one to one"),
        ({"posts": [WORSE, MENDED._replace(id=WORSE.id)]}, "one to one"),
        ({"posts": [WORSE, MENDED._replace(is_signed=False)]}, "does not verify"),
        ({"stored": VERDICTS | {3: StoredVerdict(False, None, 0)}}, "one right verdict: [3]"),
        ({"stored": VERDICTS | {3: StoredVerdict(True, "HOLDS", 2)}}, "one right verdict: [3]"),
    ],
)
def test_each_check_of_events_can_fail(damage, words):
    assert list(unheard(HEARD)) == []
    assert words in " ".join(unheard(HEARD._replace(**damage)))


def test_a_seed_has_124_faults():
    assert sum(fault.team + fault.embedded for fault in FAULTS) == 124


@needs_servers
def test_a_worker_waits_for_postgresql_and_outlives_errors_from_redis(shortcuts):
    with deployed(shortcuts, team=True) as rig:
        rig.postgres.stop()
        eventually(lambda: "beat failed" in rig.worker.output())
        late = rig.deployment.start("worker")
        eventually(lambda: "Waiting for the database" in late.output())
        rig.postgres.start()
        eventually(lambda: "The worker is ready" in late.output())
        eventually(lambda: len(fresh_heartbeats(rig)) == 2)

        rig.keep_only(late)
        rig.redis.ask("SET", QUEUE, "not a list")
        eventually(lambda: "WRONGTYPE" in late.output())
        rig.redis.ask("DEL", QUEUE)
        rig.send_message(1)
        eventually(lambda: not rig.undelivered())


def fresh_heartbeats(rig):
    with psycopg.connect(rig.postgres.url) as database:
        query = "SELECT name FROM registry_worker WHERE seen_at > pg_postmaster_start_time()"
        return database.execute(query).fetchall()
