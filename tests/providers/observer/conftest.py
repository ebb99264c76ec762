import json
import os
import sys
import textwrap
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest

from evaluation.scoring.answer import Answer
from providers import Environment, ModelSettings, Request
from providers.command import Command
from providers.observer.server import Observer
from providers.python.pool import FunctionClient, Pool
from tests.agents.support import stand_in_addresses
from tests.model_server import ModelServer

# What each test's application begins with. It needs no library, so that it starts at once.
PRELUDE = """
import json, os, sys, threading, time
from http.client import HTTPConnection
from urllib.parse import urlsplit

def send(text, base=None, path="/chat/completions", headers={}, **body):
    url = urlsplit(base or os.environ["OPENAI_BASE_URL"])
    body = {"model": "tiny", "messages": [{"role": "user", "content": text}], **body}
    connection = HTTPConnection(url.netloc)
    connection.request("POST", url.path + path, json.dumps(body), headers)
    return connection.getresponse()

def ask(text, **more):
    return send(text, **more).read().decode()

def await_file(name):
    while not os.path.exists(name):
        time.sleep(0.01)
"""


class Rig:
    """An observer whose every address is the stand-in `model`, and an application behind it."""

    def __init__(self, folder, model, stack):
        self.folder, self.model, self._stack = folder, model, stack
        self.variables = {"PATH": os.environ["PATH"], **stand_in_addresses(model)}

    def observer(self, dotenv=None):
        environment = Environment(self.variables, dotenv or {})
        return self._stack.enter_context(closing(Observer(environment)))

    def function(self, source, seconds=60):
        """`source` defines `answer`."""
        (self.folder / "app.py").write_text(PRELUDE + textwrap.dedent(source))
        pool = Pool(sys.executable, self.folder, self.variables, self.observer())
        return self._asker(pool, "app.py:answer", seconds)

    def script(self, source, *flags, **options):
        """A command whose `case` is its input."""
        start = f"{PRELUDE}case = json.load(sys.stdin)\n"
        (self.folder / "app.py").write_text(start + textwrap.dedent(source))
        return self.command([sys.executable, *flags, "app.py"], **options)

    def command(self, words, seconds=60, observe=True):
        observer = self.observer() if observe else None
        return self._asker(Command(words, self.folder, self.variables, observer), "app", seconds)

    def _asker(self, target, name, seconds):
        self._stack.callback(target.close)
        settings = ModelSettings("PYTHON", name, run_config={"timeoutSeconds": seconds})
        client = FunctionClient(target, name, settings)

        def ask(case=None, **more):
            """Gives the answer if it was observed, and otherwise the reply."""
            reply = client.complete(Request("", input_payload=case or {}, **more))
            if not reply.steps:
                return reply
            answer = Answer.of_inner_steps(reply)
            assert Answer.from_dict(json.loads(json.dumps(answer.as_dict()))) == answer
            return replace(answer, model_calls=reply.model_calls)

        return ask


@pytest.fixture
def rig(tmp_path):
    with ModelServer() as model, ExitStack() as stack:
        model.answer = "Hello."
        yield Rig(tmp_path, model, stack)
