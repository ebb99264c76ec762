"""An alias that moves to another snapshot is named, and decides nothing."""

import json

import pytest

from tests import model_server
from tests.registry.cli.project import BAD

pytestmark = pytest.mark.files_only

CHANGE = f"The model that the replies name changed: {model_server.SERVED_MODEL} -> tiny-next."


def test_the_gate_and_blame_name_a_moved_alias(project, monkeypatch):
    project.edit(provider="OPENAI")
    project.approved()
    assert "replies name" not in project.run().stdout

    monkeypatch.setattr(model_server, "SERVED_MODEL", "tiny-next")
    assert CHANGE in " ".join(project.run().stdout.split())
    assert project.read()["replyModels"] == ["tiny-next"]

    project.model.answer = BAD
    assert CHANGE in json.loads(project.run("--json", exits=1).stdout)["verdictReasons"]
    blamed = json.loads(project.evalreg("blame", "suite.yaml", "--json").stdout)
    assert {case["cause"] for case in blamed["cases"]} == {"DRIFT"}
    assert blamed["notes"] == [CHANGE]
