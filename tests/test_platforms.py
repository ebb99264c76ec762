"""What Windows and a connection pooler need, as far as it shows without them."""

import errno
import io
import subprocess
import sys

import pytest

from config import environment
from evaluation.suites.code import SuiteCode
from providers import Environment
from providers.python.pool import _Child
from registry.cli.base import _Pipe


@pytest.mark.parametrize(("platform", "name"), [("win32", "python"), ("linux", "python3")])
def test_each_platform_prefers_its_own_name_for_python(tmp_path, monkeypatch, platform, name):
    monkeypatch.setattr("shutil.which", lambda name, path: str(tmp_path / name))
    monkeypatch.setattr(sys, "platform", platform)

    assert SuiteCode(tmp_path, None, None, {}, {})._interpreter({}) == str(tmp_path / name)


@pytest.mark.parametrize("code", [errno.EINVAL, errno.EPIPE, errno.ENOSPC])
def test_only_a_closed_pipe_is_ignored(tmp_path, code):
    class Failing(io.FileIO):
        def write(self, data):
            raise OSError(code, "scripted")

    class Stream(_Pipe, Failing):
        pass

    with Stream(tmp_path / "out", "w") as stream:
        if code == errno.ENOSPC:
            with pytest.raises(OSError, match="scripted"):
                stream.write(b"text")
        else:
            assert stream.write(b"text") == 4


def test_server_side_cursors_can_be_turned_off_in_the_address(tmp_path, monkeypatch):
    def database(query):
        shell = {"EVALREG_DATABASE_URL": f"postgresql://localhost/evalreg{query}"}
        monkeypatch.setattr(environment, "environment", Environment(shell, {}))
        return environment.database(tmp_path)

    pooled = database("?disable_server_side_cursors=true")
    assert pooled == database("") | {"DISABLE_SERVER_SIDE_CURSORS": True}
    assert not database("?disable_server_side_cursors=false")["DISABLE_SERVER_SIDE_CURSORS"]
    with pytest.raises(environment.BadSetting, match="true or false"):
        database("?disable_server_side_cursors=maybe")


def test_a_function_gets_its_own_process_group_on_windows(tmp_path, monkeypatch):
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
    monkeypatch.setattr(subprocess, "Popen", lambda *arguments, **options: options)

    child = _Child(sys.executable, tmp_path, {})
    child._printed.close()

    assert child._process["creationflags"] == 0x200
