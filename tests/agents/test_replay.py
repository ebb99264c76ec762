"""`--replay` for agents on real libraries."""

import pytest

from tests.agents.support import CASES, CHECKS

pytestmark = pytest.mark.files_only
NO_KEYS = {"OPENAI_API_KEY": "", "ANTHROPIC_API_KEY": ""}
DELIVERED = {"type": "contains", "value": "delivered"}


def said(done):
    return " ".join(done.stdout.split())


def edit(project, name, old, new):
    file = project.folder / name
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_replay_makes_no_call_and_a_broken_tool_is_still_caught(agent):
    agent.edit(checks=[*CHECKS, DELIVERED])
    agent.approved()

    done = agent.run("--replay", **NO_KEYS)

    assert not done.calls
    assert "Replayed 6 of 6 model calls" in said(done)

    tools = agent.agent.source if agent.agent.source.endswith(".js") else "shop.py"
    edit(agent, tools, "was delivered", "is unknown")
    done = agent.run("--replay", exits=1)

    assert len(done.calls) == len(CASES)
    assert "3 runs went live because the result of the tool find_order differs" in said(done)
