"""A process that has imported the libraries, and forks an `evalreg` command on each request.

It never reads the settings, so each command starts Django from its own environment and folder.
"""

import atexit
import contextlib
import gc
import importlib
import json
import os
import pkgutil
import shutil
import socket
import sqlite3
import sys
import tempfile
import threading
from pathlib import Path

# Only a matter of speed: a command imports for itself whatever is missing here.
LIBRARIES = """
    celery.app.amqp celery.app.base celery.app.control celery.app.log celery.app.trace
    celery.backends.base celery.concurrency.thread celery.loaders.app celery.worker.components
    celery.worker.consumer celery.worker.strategy click dj_database_url django.contrib.admin
    django.contrib.auth.hashers django.contrib.auth.password_validation
    django.contrib.staticfiles.finders django.core.management.commands.migrate
    django.core.servers.basehttp django.db.backends.postgresql.base django.db.backends.sqlite3.base
    django.db.migrations.executor django.template.defaulttags django.test django.views.generic
    dotenv jsonschema kombu.transport.filesystem kombu.transport.redis platformdirs psycopg_pool
    pygments.formatters.html pygments.lexers regex requests waitress.server whitenoise.middleware
    filelock yaml
"""


def warm_up():
    for name in LIBRARIES.split():
        with contextlib.suppress(ModuleNotFoundError):
            importlib.import_module(name)
    for package in map(importlib.import_module, ("evaluation", "providers")):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    # The usual million rounds take a quarter of a second for each password.
    sys.modules["django.contrib.auth.hashers"].PBKDF2PasswordHasher.iterations = 1
    gc.freeze()


def await_request(channel):
    """Returns only in a command's process, with the request and the files of its streams."""
    while True:
        _, files, _, _ = socket.recv_fds(channel, 1, 4)
        if not files:
            os._exit(0)  # the tests have ended
        if os.fork() == 0:
            channel.close()
            return fork_and_report(socket.socket(fileno=files[0])), files[1:]
        for file in files:
            os.close(file)
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def fork_and_report(line):
    """The command is no child of the test, so this process waits for it and reports on it."""
    with line, line.makefile() as reader:
        request = json.loads(reader.readline())
        if (pid := os.fork()) == 0:
            os.setsid()
            line.sendall(b"%d\n" % os.getpid())
            return request
        with contextlib.suppress(OSError):
            while os.WIFSTOPPED(status := os.waitpid(pid, os.WUNTRACED)[1]):
                line.sendall(b"paused\n")
            line.sendall(b"%d\n" % os.waitstatus_to_exitcode(status))
        os._exit(0)


def become(request, streams):
    for number, file in enumerate(streams):
        os.dup2(file, number)
        os.close(file)
    # Python's own streams remember what kind of file they were opened on.
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    sys.stdout = open(1, "w", closefd=False)  # noqa: SIM115
    sys.stderr = open(2, "w", buffering=1, errors="backslashreplace", closefd=False)  # noqa: SIM115
    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["env"])
    sys.argv = request["command"]
    if request["template"]:
        copy_on_first_connection(request["template"])


def copy_on_first_connection(template):
    """Spares a new registry its migrations. A command that opens no database still leaves none."""
    connect = sqlite3.connect

    def connect_to_copy(database, *arguments, **options):
        path = Path(database)
        if path.name == "registry.sqlite3" and path.parent.is_dir() and not path.exists():
            with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
                shutil.copy(template, draft.name)
                with contextlib.suppress(FileExistsError):
                    os.link(draft.name, path)
        return connect(database, *arguments, **options)

    sqlite3.connect = sqlite3.dbapi2.connect = connect_to_copy


def run_command():
    """Ends as Python would, but frees nothing, since that would copy every page of the parent."""
    from config.main import main

    try:
        sys.exit(main())
    except SystemExit as leaving:
        if not isinstance(leaving.code, int | None):
            raise
        threading._shutdown()
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(leaving.code or 0)


if __name__ == "__main__":
    warm_up()
    become(*await_request(socket.socket(fileno=int(sys.argv[1]))))
    run_command()
