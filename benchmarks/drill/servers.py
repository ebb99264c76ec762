"""A PostgreSQL and a Redis of the drill's own, on free loopback ports."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Self

import psycopg
import redis

from tests.processes import eventually


def missing_programs() -> list[str]:
    return [name for name in ("initdb", "postgres", "redis-server") if not shutil.which(name)]


class Server:
    process: subprocess.Popen[bytes] | None = None

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="evalreg-drill-"))
        self.options: dict[str, Any] = {"cwd": self.folder}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def __enter__(self) -> Self:
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def prepare(self) -> None:
        """What must happen once, before the first start."""

    def command(self) -> list[str]:
        raise NotImplementedError

    def answers(self) -> bool:
        raise NotImplementedError

    def start(self) -> None:
        log = self.folder / "log"
        with log.open("a") as stream:
            process = subprocess.Popen(self.command(), stdout=stream, stderr=stream, **self.options)
        self.process = process
        eventually(lambda: process.poll() is not None or self.answers())
        if process.poll() is not None:
            raise RuntimeError(log.read_text())

    def stop(self, how: signal.Signals = signal.SIGINT) -> None:
        if self.process:
            self.process.send_signal(how)
            self.process.wait()


class Postgres(Server):
    """SIGINT is its fast shutdown, and SIGQUIT its crash."""

    @property
    def url(self) -> str:
        return f"postgresql://postgres@127.0.0.1:{self.port}/postgres"

    def prepare(self) -> None:
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(self.folder, "nobody")
            self.options["user"] = "nobody"
        initdb = "initdb -D data --username postgres --auth trust -E UTF8 --locale C --no-sync"
        subprocess.run(initdb.split(), check=True, stdout=subprocess.DEVNULL, **self.options)

    def command(self) -> list[str]:
        options = f"-D data -h 127.0.0.1 -p {self.port} -c unix_socket_directories= -c fsync=off"
        return ["postgres", *options.split()]

    def answers(self) -> bool:
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True


class Redis(Server):
    @property
    def url(self) -> str:
        return f"redis://127.0.0.1:{self.port}/0"

    def command(self) -> list[str]:
        return ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def ask(self, *command: str) -> Any:
        with redis.Redis.from_url(self.url) as client:
            return client.execute_command(*command)

    def answers(self) -> bool:
        try:
            return bool(self.ask("PING"))
        except redis.ConnectionError:
            return False
