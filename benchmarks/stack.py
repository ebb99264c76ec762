"""Commands, a server and workers on an empty database, watched through Linux's /proc."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlsplit

import psycopg
import requests

from benchmarks.harness import EVALREG, PROMPT, Model, case, environment, measure, passing, require

REAL_CASES = 500


class Process:
    def __init__(self, stack: "Stack", *arguments: str, ready: str) -> None:
        self.log = stack.folder / f"{uuid.uuid4().hex}.log"
        with self.log.open("w") as output:
            self._process = subprocess.Popen(
                [EVALREG, *arguments], cwd=stack.folder, env=stack.env, stdout=output, stderr=output
            )
        stack.callback(self.stop)
        while ready not in self.log.read_text():
            self.require_alive()
            time.sleep(0.1)

    def require_alive(self) -> None:
        require(self._process.poll() is None, self.log.read_text()[-2000:])

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()

    @property
    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    @property
    def peak_mb(self) -> float:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024 / 1e6


class Stack(ExitStack):
    """`postgres` names a server, on which a database is made and dropped. None means SQLite.

    It starts with a copy of what `keep` put in the folder `kept`, if that is given.
    """

    server: Process

    def __init__(
        self,
        postgres: str | None = None,
        redis: str | None = None,
        *,
        delay: float = 0,
        kept: Path | None = None,
    ) -> None:
        super().__init__()
        self._postgres, self._redis, self._delay = postgres, redis, delay
        self._workers: list[Process] = []
        self._kept = kept

    def __enter__(self) -> "Stack":
        try:
            self.home = Path(self.enter_context(tempfile.TemporaryDirectory()))
            self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
            self.model = self.enter_context(Model(self._delay))
            self.env = environment(self.model, self.home)
            self.env["EVALREG_BROKER_URL"] = self._redis or ""
            if self._kept:
                shutil.copytree(self._kept, self.home, dirs_exist_ok=True)
            if self._postgres:
                template = (self.home / "template").read_text() if self._kept else "template1"
                database = _database(self._postgres, template)
                self.env["EVALREG_DATABASE_URL"] = self.enter_context(database)
            self._session = self.enter_context(requests.Session())
            self._session.trust_env = False
        except BaseException:
            self.close()
            raise
        return self

    def keep(self, folder: Path) -> None:
        """Stops the server, and copies the home. PostgreSQL keeps its copy as a database."""
        self.server.stop()
        if self._postgres:
            name = urlsplit(self.env["EVALREG_DATABASE_URL"]).path[1:]
            with psycopg.connect(self._postgres, autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {name}_kept TEMPLATE {name}")
            (self.home / "template").write_text(f"{name}_kept")
        unfinished = folder.with_suffix(".unfinished")
        shutil.copytree(self.home, unfinished, dirs_exist_ok=True).rename(folder)

    def run(self, *arguments: object) -> float:
        """Runs a command, and returns its peak MB."""
        return measure([EVALREG, *arguments], self.folder, self.env).peak_mb

    def serve(self, *, warm: bool = True) -> None:
        """Replaces any earlier server, so that the peak memory is that of what follows."""
        if hasattr(self, "server"):
            self.server.stop()
        self.server = Process(self, "serve", "--port", "0", "--no-worker", ready="Ctrl-C stops")
        port = re.findall(r":(\d+)/admin/", self.server.log.read_text())[0]
        self.url = f"http://127.0.0.1:{port}"
        if warm:  # Loads the broker's client, whose one-off cost would flatter the growth figures.
            self._session.get(f"{self.url}/healthz")

    def serve_workflow(self) -> None:
        """Starts the server with workflow 1 and prompt version 1."""
        self.serve()
        self.send("POST", "", json={"name": "bench"})
        prompt = {"version": "1", "promptText": PROMPT, "promptMode": "TEMPLATE"}
        self.send("POST", "/1/prompt-versions", json=prompt)

    def log_in(self) -> None:
        """Only the first server on a database shows the password."""
        if not (file := self.home / "password").exists():
            file.write_text(re.findall(r"admin / (\S+)", self.server.log.read_text())[0])
        password = file.read_text()
        self._browser = self.enter_context(requests.Session())
        self._browser.trust_env = False
        self.admin_page("/login/")
        token = self._browser.cookies["evalreg_csrf"]
        form = {"username": "admin", "password": password, "csrfmiddlewaretoken": token}
        self._browser.post(f"{self.url}/admin/login/", form, allow_redirects=False)

    def admin_page(self, path: str, **options: Any) -> str:
        reply = self._browser.get(f"{self.url}/admin{path}", **options)
        require(reply.ok, f"{path} gave {reply.status_code}.")
        return reply.text

    def start_worker(self) -> Process:
        self._workers.append(Process(self, "worker", ready="The worker is ready"))
        return self._workers[-1]

    def send(self, method: str, path: str, **options: Any) -> requests.Response:
        reply = self._session.request(method, f"{self.url}/api/workflows{path}", **options)
        if not reply.ok:
            require(False, f"{method} {path} gave {reply.status_code}: {reply.text[:500]}")
        return reply

    def count_names(self, path: str, **options: Any) -> int:
        """How many objects of a long reply have a caseName, without holding the reply."""
        count, rest = 0, b""
        with self.send("GET", path, stream=True, **options) as reply:
            for chunk in reply.iter_content(2**16):
                # Cuts only at braces, so that no key is split.
                whole, _, rest = (rest + chunk).rpartition(b"}")
                count += whole.count(b'"caseName"')
        return count

    def import_cases(self, file: IO[bytes] | bytes, workflow: int = 1) -> int:
        reply = self.send("POST", f"/{workflow}/evaluation-cases/import?format=jsonl", data=file)
        return reply.json()["created"]

    def create_batch(self, *, concurrency: int) -> int:
        settings = {"provider": "OPENAI_COMPATIBLE", "endpoint": "bench", "modelName": "scripted"}
        body = {"promptVersionId": 1, "concurrency": concurrency, **settings}
        return self.send("POST", "/1/evaluation-batches", json=body).json()["id"]

    def finish(self, batch_id: int, *, cases: int) -> None:
        """Waits for the batch, and checks its totals against the model's script."""
        path = f"/1/evaluation-batches/{batch_id}"
        while not (batch := self.send("GET", path).json())["completedAt"]:
            for worker in self._workers:
                worker.require_alive()
            time.sleep(0.2)
        totals = batch["completedRuns"], batch["passedRuns"]
        require(totals == (cases, len(passing(cases))), f"the batch ended as {batch}")

    def seed(self, step: str, *numbers: int) -> str:
        """Takes a step of seed.py, and returns what it printed."""
        command = [sys.executable, Path(__file__).with_name("seed.py"), step, *numbers]
        return subprocess.check_output(
            [*map(str, command)], cwd=self.folder, env=self.env, text=True
        )

    def store_runs(self, cases: int, batches: int, *, tags: int = 0) -> None:
        """Runs a small batch, and multiplies it inside the database."""
        self.serve_workflow()
        self.log_in()
        self.import_cases(case_file(REAL_CASES, tags))
        worker = self.start_worker()
        self.finish(self.create_batch(concurrency=8), cases=REAL_CASES)
        worker.stop()
        self.seed("grow", cases // REAL_CASES, batches)
        self.serve()
        stored = int(self.send("GET", "/1/evaluation-runs?limit=1").headers["X-Total-Count"])
        require(stored == cases * batches, f"{stored} runs are stored.")


def case_file(cases: int, tags: int = 0) -> bytes:
    made = (case(n) | ({"tags": [f"tag-{n % tags}"]} if tags else {}) for n in range(cases))
    return "".join(f"{json.dumps(each)}\n" for each in made).encode()


@contextmanager
def _database(server: str, template: str) -> Iterator[str]:
    name = f"evalreg_bench_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        try:
            yield urlsplit(server)._replace(path=name).geturl()
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
