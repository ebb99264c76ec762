"""Real `evalreg` processes, on SQLite or on the PostgreSQL and Redis that the tests were given."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import psycopg

from tests.forking.launcher import Forked, Launcher

EVALREG = str(Path(sys.executable).with_name("evalreg"))
POSTGRES = os.environ.get("EVALREG_TEST_DATABASE_URL")
REDIS = os.environ.get("EVALREG_TEST_BROKER_URL")


def eventually(probe, seconds=90):
    """The first true value that `probe` gives. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, "the awaited state never came"
        time.sleep(0.02)
    return value


def plain_environment():
    """This process's variables, without those that would change what a command does."""
    ours = ("EVALREG_", "OLLAMA_", "OPENAI_", "ANTHROPIC_", "DJANGO_", "GITHUB_")
    # Container images often set the last two. One hides a missing flush, and the other makes
    # every command compile the whole product again.
    others = ("CI", "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE")
    return {k: v for k, v in os.environ.items() if not k.startswith(ours) and k not in others}


class Shortcuts(NamedTuple):
    """What spares a deployment's commands from importing libraries and migrating a database."""

    launcher: Launcher | None = None
    sqlite_template: Path | None = None
    postgres_template: str | None = None


@contextlib.contextmanager
def prepared_shortcuts(root, model):
    with (
        Launcher(plain_environment()) as launcher,
        Deployment(root, model, Shortcuts(launcher)) as blank,
    ):

        def migrated(**where):
            blank.start_afresh(**where)
            done = blank.run("token", "list")
            assert done.returncode == 0, done.stderr
            return Path(blank.env["EVALREG_HOME"])

        sqlite_template = migrated(sqlite=True) / "registry.sqlite3"
        yield Shortcuts(launcher, sqlite_template, migrated().name if POSTGRES else None)


class Deployment:
    """`folder` is the commands' working folder, and `env` their environment.

    With `forks` set to False, each command starts a new Python, as a user's does.
    """

    def __init__(self, root, model, shortcuts=None):
        self.root = root
        self.folder = root / "work"
        self.folder.mkdir()
        self._shortcuts = shortcuts or Shortcuts()
        self.forks = self._shortcuts.launcher is not None
        self._cleanup = contextlib.ExitStack()
        self.env = plain_environment() | self.variables_for(model)
        self.env["EVALREG_BROKER_URL"] = REDIS or ""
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

    def start_afresh(self, *, sqlite=False, empty=False):
        """Later commands get a new home and a database with no rows, as on a CI runner.

        With `empty` it has no tables either, so the first command runs every migration.
        """
        name = f"evalreg_{uuid.uuid4().hex}"
        self.env |= {"EVALREG_HOME": str(self.root / name), "EVALREG_DATABASE_URL": ""}
        self._sqlite_template = None if empty else self._shortcuts.sqlite_template
        if POSTGRES and not sqlite:
            template = None if empty else self._shortcuts.postgres_template
            _administer(f"CREATE DATABASE {name} TEMPLATE {template or 'template1'}")
            self._cleanup.callback(_administer, f"DROP DATABASE {name} WITH (FORCE)")
            self.env["EVALREG_DATABASE_URL"] = urlsplit(POSTGRES)._replace(path=name).geturl()

    def run(self, *arguments, **env):
        """Runs a command to its end. No command may show a traceback."""
        with _capture() as stdout, _capture() as stderr:
            process = self._launch(arguments, env, stdout, stderr)
            try:
                code = process.wait(180)
            except BaseException:
                kill(process)
                raise
            done = subprocess.CompletedProcess(process.args, code, _read(stdout), _read(stderr))
        assert "Traceback" not in done.stderr, done.stderr
        assert "evalreg broke" not in done.stderr, done.stderr
        return done

    def start(self, *arguments, **env):
        """Starts a command in a process group of its own. `.output()` is all it has printed."""
        log = self.root / f"{uuid.uuid4().hex}.log"
        with log.open("w") as stream:
            process = self._launch(arguments, env, stream, stream)
        process.output = log.read_text
        self._cleanup.callback(kill, process)
        return process

    def _launch(self, arguments, env, stdout, stderr):
        command, launcher = [EVALREG, *map(str, arguments)], self._shortcuts.launcher
        options = {"env": self.env | env, "stdout": stdout, "stderr": stderr}
        if self.forks and launcher.can_fork(command, options["env"]):
            return launcher.fork(
                command, folder=self.folder, template=self._sqlite_template, **options
            )
        return subprocess.Popen(
            command, cwd=self.folder, stdin=subprocess.DEVNULL, start_new_session=True, **options
        )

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


def pause(process):
    """Returns once the process has stopped. SIGCONT wakes it."""
    process.send_signal(signal.SIGSTOP)
    if isinstance(process, Forked):
        process.wait_until_paused()
    else:
        os.waitpid(process.pid, os.WUNTRACED)


def _capture():
    return tempfile.TemporaryFile("w+", encoding="utf-8")


def _read(captured):
    captured.seek(0)
    return captured.read()


def _administer(statement):
    with psycopg.connect(POSTGRES, autocommit=True) as connection:
        connection.execute(statement)


@contextlib.contextmanager
def closed_port():
    """A loopback port that refuses connections, and that nothing else can take meanwhile."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]
