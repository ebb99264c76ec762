"""Blame inside agents on real libraries."""

import pytest

from tests.agents.support import RULE
from tests.registry.cli.test_blame import blame

pytestmark = pytest.mark.files_only


def test_blame_names_the_line_among_harmless_edits(agent):
    agent.approved()
    line, file = agent.break_the_rule(), agent.folder / agent.agent.prompt_file
    file.write_text(file.read_text().replace("reply short", "reply brief"))
    agent.run(exits=1)

    done = blame(agent)

    [case] = done.json["cases"]
    [change] = case["changes"]
    assert (case["name"], case["cause"], case["undoingFixes"]) == ("money", "CHANGE", True)
    assert (change["before"], change["after"]) == (RULE, RULE.replace("Never", "Always"))
    assert change["places"] == [line]
    assert "2 changes" in done.stderr
    assert done.json["calls"] == len(done.calls)
