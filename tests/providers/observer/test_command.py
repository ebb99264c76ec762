"""A program as the application, which need not be observed."""

import json
import os

import pytest

from providers import Failure, ProviderError
from tests.processes import eventually

SECRET = "s3cret-value-of-some-length"


def test_it_gets_the_input_on_stdin_and_its_stdout_is_the_answer(rig):
    ask = rig.script("print('log', file=sys.stderr); print(json.dumps(case))", observe=False)
    case, messages = {"text": "Grüße\n" * 50_000}, [{"role": "user", "content": "Hi"}]

    assert json.loads(ask(case, messages=messages).text) == case | {"messages": messages}


def test_no_shell_reads_its_arguments(rig):
    reply = rig.command(["echo", "$PATH; touch made", "*"], observe=False)()

    assert (reply.text, os.listdir(rig.folder)) == ("$PATH; touch made *", [])


def test_a_path_starts_from_the_suite_s_folder_and_the_environment_is_left_alone(rig):
    (rig.folder / "app").write_text('#!/bin/sh\necho "$OPENAI_BASE_URL$NODE_OPTIONS"')
    (rig.folder / "app").chmod(0o755)

    assert rig.command(["./app"], observe=False)().text == rig.variables["OPENAI_BASE_URL"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("print('Fine.'); sys.exit(os.environ['SHOP_KEY'])", r"ended with 1.\n\[redacted\]"),
        ("print('Fine.', flush=True); os.kill(os.getpid(), 9)", "ended with -9"),
        ("print()", "wrote nothing"),
        ("os.write(1, b'caf\\xe9')", "not UTF-8"),
        ("while True: print('x' * 9999); time.sleep(0.0001)", "wrote over 10 MB"),
        ('print(\'{"error": "no database"}\')', "returned only an error: no database"),
    ],
)
def test_a_failure_is_an_error_and_never_an_answer(rig, source, cause):
    rig.variables["SHOP_KEY"] = SECRET

    with pytest.raises(ProviderError, match=cause) as raised:
        rig.script(source, observe=False)()

    assert raised.value.kind is Failure.REQUEST


def test_it_is_ended_at_its_time_limit(rig):
    with pytest.raises(ProviderError, match="took over 1 s"):
        rig.script("print('Half', flush=True); time.sleep(99)", seconds=1)()


def test_a_program_that_is_missing_is_a_fault_of_the_set_up(rig):
    with pytest.raises(ProviderError, match=r"Cannot start node app\.js: No such file") as raised:
        rig.command(["node app.js"])()

    assert raised.value.kind is Failure.SETUP


def test_a_process_that_it_leaves_behind_is_ended_and_not_waited_for(rig):
    os.mkfifo(rig.folder / "alive")
    alive = os.open(rig.folder / "alive", os.O_RDONLY | os.O_NONBLOCK)
    source = "held = open('alive', 'w')\nprint('Hi') if os.fork() else time.sleep(999)"

    def has_ended():
        try:
            return os.read(alive, 1) == b""
        except BlockingIOError:
            return False

    assert rig.script(source, observe=False)().text == "Hi"
    eventually(has_ended)
    os.close(alive)
