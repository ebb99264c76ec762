"""One deployment under drill: its processes, and ways to look inside it."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import psycopg
import requests
from celery import Celery

from benchmarks.drill.checks import Run, Stored
from benchmarks.drill.servers import Postgres, Redis
from tests.model_server import ModelServer
from tests.processes import Deployment, kill

CASES = [f"case-{number:02}" for number in range(60)]
SHORT_LEASE_SECONDS = 3
STALL_SECONDS = 4
QUEUE = "evalreg"


class Rig:
    """A server and one worker: on SQLite, or as a team on PostgreSQL and Redis."""

    def __init__(self, stack: ExitStack, *, team: bool) -> None:
        self.team = team
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="evalreg-drill-")))
        if team:
            self.postgres = stack.enter_context(Postgres())
            self.redis = stack.enter_context(Redis())
        self.model = stack.enter_context(ModelServer())
        self.deployment = stack.enter_context(Deployment(root, self.model))
        self.home = Path(self.deployment.env["EVALREG_HOME"])
        self.deployment.env |= {
            "EVALREG_DATABASE_URL": self.postgres.url if team else "",
            "EVALREG_BROKER_URL": self.redis.url if team else "",
            "EVALREG_STALL_SECONDS": str(STALL_SECONDS),
        }
        self.server = self.deployment.serve("--no-worker")
        self.workers: list[Any] = []
        self.worker = self.start_worker()
        self.base = f"{self.server.url}/api/workflows"
        self.base += f"/{self.post('', name='Drill')['id']}"
        self.prompt = self.post("/prompt-versions", version="v1", promptText="Answer.")["id"]
        for name in CASES:
            expected = {"taskType": "status", "expectedOutput": {"status": "OK"}}
            self.post("/evaluation-cases", name=name, inputPayload={"message": name}, **expected)

    def post(self, path: str, **body: Any) -> Any:
        reply = requests.post(self.base + path, json=body, timeout=60)
        reply.raise_for_status()
        return reply.json()

    def get(self, path: str) -> Any:
        reply = requests.get(self.base + path, timeout=60)
        reply.raise_for_status()
        return reply.json()

    def queue(self, **fields: Any) -> int:
        return self.post("/evaluation-batches", promptVersionId=self.prompt, **fields)["id"]

    def start_worker(self, *, default_lease: bool = False) -> Any:
        lease = "" if default_lease else str(SHORT_LEASE_SECONDS)
        self.workers.append(worker := self.deployment.worker(EVALREG_LEASE_SECONDS=lease))
        return worker

    def keep_only(self, worker: Any) -> None:
        for other in self.workers:
            if other is not worker and other.poll() is None:
                kill(other)
        self.worker, self.workers = worker, [worker]

    def _connect(self) -> "closing[Any]":
        if self.team:
            return closing(psycopg.connect(self.postgres.url, autocommit=True))
        return closing(sqlite3.connect(self.home / "registry.sqlite3", isolation_level=None))

    def stored(self, batch: int) -> Stored:
        """Read in one statement, so that the totals and the rows are of one moment."""
        with self._connect() as database:
            rows = database.execute(f"""
                SELECT b.status, b.passed_runs, b.failed_runs, b.errored_runs, b.score_sum,
                    r.id, v.name, a.raw_output, r.status, s.id, s.score,
                    (SELECT count(*) FROM registry_result WHERE run_id = r.id)
                FROM registry_evaluationbatch b
                LEFT JOIN registry_evaluationrun r ON r.batch_id = b.id
                LEFT JOIN registry_caserevision v ON v.id = r.revision_id
                LEFT JOIN registry_answer a ON a.id = r.answer_id
                LEFT JOIN registry_result s ON s.id = r.result_id
                WHERE b.id = {batch:d}""").fetchall()
        return Stored(rows[0][0], tuple(rows[0][1:5]), [Run(*row[5:]) for row in rows if row[5]])

    def is_locked(self, batch: int) -> bool:
        """Whether an open transaction keeps others from writing the batch."""
        with self._connect() as database:
            if self.team:
                row = f"SELECT 1 FROM registry_evaluationbatch WHERE id = {batch:d}"
                return not database.execute(f"{row} FOR NO KEY UPDATE SKIP LOCKED").fetchall()
            try:
                database.executescript("PRAGMA busy_timeout = 0; BEGIN IMMEDIATE; ROLLBACK")
            except sqlite3.OperationalError:
                return True
            return False

    def send_message(self, batch: int) -> None:
        url, options = (
            (self.redis.url, {}) if self.team else ("filesystem://localhost", self._folders())
        )
        with (
            Celery(set_as_current=False, fixups=[]) as app,
            app.connection_for_write(url, transport_options=options) as link,
        ):
            app.send_task(
                "registry.run_batches", [batch], queue=QUEUE, connection=link, ignore_result=True
            )

    def undelivered(self) -> int:
        if self.team:
            return self.redis.ask("LLEN", QUEUE)
        return len(list(self.home.glob("broker/*.msg")))

    def _folders(self) -> dict[str, str]:
        names = ("data_folder_in", "data_folder_out", "control_folder")
        return dict.fromkeys(names, str(self.home / "broker"))


@contextmanager
def deployed(*, team: bool) -> Iterator[Rig]:
    with ExitStack() as stack:
        yield Rig(stack, team=team)
