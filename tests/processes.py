"""Real `evalreg` processes, on SQLite or on the PostgreSQL and Redis that the tests were given."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

EVALREG = str(Path(sys.executable).with_name("evalreg"))
POSTGRES = os.environ.get("EVALREG_TEST_DATABASE_URL")
REDIS = os.environ.get("EVALREG_TEST_BROKER_URL")


def eventually(probe, seconds=90):
    """The first true value that `probe` gives. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, "the awaited state never came"
        time.sleep(0.05)
    return value


class Deployment:
    """`folder` is the commands' working folder, and `env` their environment."""

    def __init__(self, root, model):
        self.root = root
        self.folder = root / "work"
        self.folder.mkdir()
        self._cleanup = contextlib.ExitStack()
        inherited = ("EVALREG_", "OLLAMA_", "OPENAI_", "ANTHROPIC_", "DJANGO_", "GITHUB_")
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(inherited) and name != "CI"
        }
        self.env |= self.variables_for(model) | {"EVALREG_BROKER_URL": REDIS or ""}
        self.start_afresh()

    @staticmethod
    def variables_for(model):
        return {
            "OLLAMA_BASE_URL": model.url,
            "OPENAI_BASE_URL": model.url,
            "OPENAI_API_KEY": "sk-test-openai-key",
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": "sk-test-anthropic-key",
            "EVALREG_ENDPOINT_GATEWAY_URL": model.url,
            "EVALREG_ENDPOINT_APP_URL": f"{model.url}/app",
        }

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._cleanup.close()

    def start_afresh(self, *, sqlite=False):
        """Later commands get a new home and an empty database, as on a CI runner."""
        name = f"evalreg_{uuid.uuid4().hex}"
        self.env |= {"EVALREG_HOME": str(self.root / name), "EVALREG_DATABASE_URL": ""}
        if POSTGRES and not sqlite:
            _administer(f"CREATE DATABASE {name}")
            self._cleanup.callback(_administer, f"DROP DATABASE {name} WITH (FORCE)")
            self.env["EVALREG_DATABASE_URL"] = urlsplit(POSTGRES)._replace(path=name).geturl()

    def run(self, *arguments, **env):
        """Runs a command to its end. No command may show a traceback."""
        done = subprocess.run(
            [EVALREG, *map(str, arguments)],
            cwd=self.folder,
            env=self.env | env,
            capture_output=True,
            encoding="utf-8",
            timeout=180,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert "evalreg broke" not in done.stderr, done.stderr
        return done

    def start(self, *arguments, **env):
        """Starts a command in a process group of its own. `.output()` is all it has printed."""
        log = self.root / f"{uuid.uuid4().hex}.log"
        with log.open("w") as stream:
            process = subprocess.Popen(
                [EVALREG, *map(str, arguments)],
                cwd=self.folder,
                env=self.env | env,
                stdin=subprocess.DEVNULL,
                stdout=stream,
                stderr=stream,
                start_new_session=True,
            )
        process.output = log.read_text
        self._cleanup.callback(kill, process)
        return process

    def serve(self, *arguments, **env):
        """Starts `evalreg serve` on a free port. `.url` is its address."""
        process = self._ready(self.start("serve", "--port", 0, *arguments, **env), "Ctrl-C stops")
        port = re.search(r":(\d+)/admin/", process.output())[1]
        process.url = f"http://127.0.0.1:{port}"
        return process

    def worker(self, **env):
        return self._ready(self.start("worker", **env), "The worker is ready")

    def _ready(self, process, words):
        eventually(lambda: words in process.output() or process.poll() is not None)
        assert process.poll() is None, process.output()
        return process


def kill(process):
    """Ends a process that a test started, with its children."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _administer(statement):
    with psycopg.connect(POSTGRES, autocommit=True) as connection:
        connection.execute(statement)


@contextlib.contextmanager
def closed_port():
    """A loopback port that refuses connections, and that nothing else can take meanwhile."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]
