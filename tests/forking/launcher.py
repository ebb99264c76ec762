"""Starts `evalreg` commands by forking a warm process, since imports are most of a short one."""

import json
import os
import select
import signal
import socket
import subprocess
import sys
from pathlib import Path

EVALREG = str(Path(sys.executable).with_name("evalreg"))
READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ")


class Launcher:
    def __init__(self, env):
        self._start_variables = _start_variables(env)
        self._channel, theirs = socket.socketpair()
        with theirs:
            # -P keeps the script's folder off the module path.
            script = Path(__file__).with_name("parent.py")
            self._parent = subprocess.Popen(
                [sys.executable, "-P", script, str(theirs.fileno())],
                env=env,
                pass_fds=[theirs.fileno()],
            )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._channel.close()
        self._parent.wait()

    def can_fork(self, command, env):
        """Another program, or a variable that Python reads as it starts, needs a new Python."""
        return command[0] == EVALREG and _start_variables(env) == self._start_variables

    def fork(self, command, *, folder, env, stdout, stderr, template):
        line, theirs = socket.socketpair()
        with theirs, open(os.devnull) as stdin:
            files = [file.fileno() for file in (theirs, stdin, stdout, stderr)]
            socket.send_fds(self._channel, [b"."], files)
        request = {"command": command, "folder": folder, "env": env, "template": template}
        line.sendall(json.dumps(request, default=os.fspath).encode() + b"\n")
        return Forked(command, line)


def _start_variables(env):
    return {name: value for name, value in env.items() if name.startswith(READ_AT_START)}


class Forked:
    """The part of `subprocess.Popen` that tests use."""

    def __init__(self, command, line):
        self.args, self.returncode = command, None
        with line:
            self._reports = line.makefile("rb", buffering=0)
        self.pid = int(self._reports.readline())

    def poll(self):
        return self._exit_code(0)

    def wait(self, timeout=None):
        if self._exit_code(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def wait_until_paused(self):
        assert self._reports.readline() == b"paused\n", "the command ended instead"

    def _exit_code(self, timeout):
        while self.returncode is None and select.select([self._reports], [], [], timeout)[0]:
            if (report := self._reports.readline()) != b"paused\n":
                self._reports.close()
                self.returncode = int(report)
        return self.returncode
