"""One deployment under drill: its processes, and ways to look inside it."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import requests
from celery import Celery

from benchmarks.drill.database import Database, Postgresql, Sqlite
from benchmarks.drill.script import CASES, Script
from benchmarks.drill.servers import Postgres, Redis
from tests.model_server import Call, ModelServer
from tests.processes import Deployment, Shortcuts, kill
from tests.webhook_server import WebhookServer

EXPECTED = {"taskType": "status", "expectedOutput": {"status": "OK"}}
GOOD = '{"status": "OK"}'
SHORT_LEASE_SECONDS = 3
STALL_SECONDS = 4
QUEUE = "evalreg"


class Flow:
    """A workflow with one prompt version and these cases, on whichever server the rig has now."""

    def __init__(self, rig: "Rig", name: str, cases: Iterable[str]) -> None:
        self._rig, self._base = rig, "/api/workflows"
        self._base += f"/{self.post('', name=name)['id']}"
        self.prompt = self.post("/prompt-versions", version="v1", promptText="Answer.")["id"]
        self.case_ids = {case: self._add_case(case) for case in cases}

    def post(self, path: str, **body: Any) -> Any:
        reply = requests.post(self._rig.server.url + self._base + path, json=body, timeout=120)
        reply.raise_for_status()
        return reply.json()

    def get(self, path: str) -> Any:
        reply = requests.get(self._rig.server.url + self._base + path, timeout=60)
        reply.raise_for_status()
        return reply.json()

    def queue(self, **fields: Any) -> int:
        return self.post("/evaluation-batches", promptVersionId=self.prompt, **fields)["id"]

    def _add_case(self, name: str) -> int:
        fields = {"name": name, "inputPayload": {"message": name}, **EXPECTED}
        return self.post("/evaluation-cases", **fields)["id"]


class Rig:
    """A server and one worker: on SQLite, or as a team on PostgreSQL and Redis."""

    def __init__(self, stack: ExitStack, shortcuts: Shortcuts, *, team: bool) -> None:
        self.team = team
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="evalreg-drill-")))
        if team:
            self.postgres = stack.enter_context(Postgres())
            self.redis = stack.enter_context(Redis())
        self.model = stack.enter_context(ModelServer())
        self.scripts: dict[str, Script] = {}
        self.answer: object = GOOD
        """What the model says to work that has no script."""
        self.model.answer = self._answer
        self.receiver = stack.enter_context(WebhookServer())
        self.deployment = stack.enter_context(Deployment(root, self.model, shortcuts))
        self.home = Path(self.deployment.env["EVALREG_HOME"])
        self.deployment.env |= {
            "EVALREG_DATABASE_URL": self.postgres.url if team else "",
            "EVALREG_BROKER_URL": self.redis.url if team else "",
            "EVALREG_STALL_SECONDS": str(STALL_SECONDS),
            **self.receiver.variables,
        }
        self.database: Database = (
            Postgresql(self.postgres.url) if team else Sqlite(self.home / "registry.sqlite3")
        )
        stack.callback(self.database.close)
        self.server: Any = None
        self.workers: list[Any] = []
        self.restart()
        self.flow = Flow(self, "Drill", CASES)

    def restart(self, *, default_lease: bool = False) -> None:
        """Replaces the server and the workers. The lease holds for every later process too."""
        lease = "" if default_lease else str(SHORT_LEASE_SECONDS)
        self.deployment.env["EVALREG_LEASE_SECONDS"] = lease
        self.keep_only(None)
        self.start_server()
        self.keep_only(self.start_worker())

    def start_server(self) -> None:
        if self.server and self.server.poll() is None:
            kill(self.server)
        self.server = self.deployment.serve(
            "--no-worker", **dict.fromkeys(self.receiver.variables, "")
        )

    def start_worker(self) -> Any:
        self.workers.append(worker := self.deployment.worker())
        return worker

    def keep_only(self, worker: Any) -> None:
        for other in self.workers:
            if other is not worker and other.poll() is None:
                kill(other)
        self.worker, self.workers = worker, [worker] if worker else []

    def journals(self) -> list[Path]:
        """With any that was set aside as damaged."""
        return [file for file in self.home.glob("inbox*/*") if file.suffix in (".jsonl", ".failed")]

    def log_sizes(self) -> dict[Path, int]:
        return {log: log.stat().st_size for log in self.deployment.root.glob("*.log")}

    def logged_since(self, sizes: dict[Path, int]) -> str:
        """The end of what each process has printed."""
        news = (log.read_bytes()[sizes.get(log, 0) :] for log in self.log_sizes())
        return "\n".join(new[-2000:].decode(errors="replace") for new in news if new)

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

    def _answer(self, call: Call) -> object:
        script = self.scripts.get(call.body["model"])
        return script.answer(call) if script else self.answer

    def _folders(self) -> dict[str, str]:
        names = ("data_folder_in", "data_folder_out", "control_folder")
        return dict.fromkeys(names, str(self.home / "broker"))


@contextmanager
def deployed(shortcuts: Shortcuts, *, team: bool) -> Iterator[Rig]:
    with ExitStack() as stack:
        yield Rig(stack, shortcuts, team=team)
