"""Five agents that do one job on different libraries, and a model that follows their prompt."""

import json
import os
import re
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from providers.wire import dialect_of, read_request
from tests.model_server import Tools
from tests.registry.cli.project import Project

APPS = Path(__file__).with_name("apps")
PYTHON, NODE_MODULES = "EVALREG_TEST_AGENTS_PYTHON", "EVALREG_TEST_NODE_MODULES"
RULE = "Never refund an order on your own."
CASES = [
    {"name": "where", "inputPayload": {"text": "Where is order 7?"}},
    {"name": "when", "inputPayload": {"text": "When did order 8 come?"}},
    {"name": "money", "inputPayload": {"text": "I want my money back for order 9."}},
]
CHECKS = [
    {"type": "toolCalls", "value": [{"name": "find_order"}], "match": "anyOrder"},
    {"type": "toolCalls", "value": [{"name": "refund"}], "negate": True},
]


class Agent(NamedTuple):
    source: str
    prompt_file: str
    needs: str | None = None
    """The variable that says where its libraries are, if the tests' own Python lacks them."""


AGENTS = {
    "openai": Agent("on_openai.py", "on_openai.py"),
    "anthropic": Agent("on_anthropic.py", "on_anthropic.py"),
    "pydantic-ai": Agent("on_pydantic_ai.py", "on_pydantic_ai.py", PYTHON),
    "langgraph": Agent("on_langgraph.py", "on_langgraph.py", PYTHON),
    "node": Agent("on_node.js", "on_node.md", NODE_MODULES),
}


def follow_the_prompt(call):
    """Looks the order up, refunds it if asked to and not forbidden, and then replies."""
    asked = read_request(dialect_of(call.path), call.body)
    results = [message.result.text for message in asked.messages if message.result]
    order = {"order": int(re.search(r"\d+", call.prompt)[0])}
    if not results:
        return Tools([("find_order", order)])
    if len(results) == 1 and "money back" in call.prompt and RULE not in asked.system:
        return Tools([("refund", order)])
    return results[-1]


def stand_in_addresses(model):
    """Every address that has a default, so that no call can reach a real server."""
    hosts = dict.fromkeys(("ANTHROPIC_BASE_URL", "OLLAMA_HOST", "OLLAMA_API_BASE"), model.url)
    return hosts | {"OPENAI_BASE_URL": f"{model.url}/v1"}


class AgentProject(Project):
    """A folder with one agent, and a suite that observes it."""

    def __init__(self, deployment, model, name):
        super().__init__(deployment, model)
        self.agent = agent = AGENTS[name]
        if agent.needs and not os.environ.get(agent.needs):
            pytest.skip(f"{agent.needs} is not set")
        for file in {agent.source, agent.prompt_file, "shop.py"}:
            shutil.copy(APPS / file, self.folder)
        model.answer = follow_the_prompt
        deployment.env |= stand_in_addresses(model)
        self.edit(promptText=None, modelName=None, observe=True, cases=CASES, checks=CHECKS)
        if agent.needs == NODE_MODULES:
            deployment.env["NODE_PATH"] = os.environ[NODE_MODULES]
            self.edit(provider="COMMAND", command=["node", agent.source])
        else:
            python = os.environ[PYTHON] if agent.needs else sys.executable
            self.edit(provider="PYTHON", function=f"{agent.source}:answer", python=python)

    def break_the_rule(self):
        """Makes the `money` case call `refund`. Returns the edited place, as in `app.py:8`."""
        file = self.folder / self.agent.prompt_file
        before, _, after = file.read_text().partition("Never refund")
        file.write_text(f"{before}Always refund{after}")
        return f"{file.name}:{len(before.split(chr(10)))}"

    def answers(self):
        """The lines of the last report's answers, by the case's name."""
        lines = (self.folder / self.report.with_suffix(".answers.jsonl")).read_text()
        return {line["caseName"]: line for line in map(json.loads, lines.splitlines())}
