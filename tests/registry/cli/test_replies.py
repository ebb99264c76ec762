"""An application's reply, from its function to the command's verdict."""

import json
import sys

import pytest

pytestmark = pytest.mark.files_only

NEVER = {"type": "toolCalls", "value": ["refund"], "negate": True}
APP = """\
import dataclasses, datetime, json

class Model:
    def __init__(self, fields):
        self.fields = fields

    def model_dump(self, mode):
        return self.fields

@dataclasses.dataclass
class Reply:
    day: datetime.date
    steps: list

def ask(case):
    given = json.load(open("replies.json"))[case["q"]]
    return Reply(datetime.date(2020, 1, 2), [Model(given)]) if "nested" in given else given
"""
NONE = {"reply": "Hello", "toolCalls": []}


@pytest.fixture
def app(project):
    def replies(a, b=NONE):
        (project.folder / "replies.json").write_text(json.dumps({"a": a, "b": b}))

    (project.folder / "app.py").write_text(APP)
    rules = {"checks": [NEVER], "forbiddenClaims": ["SECRET"]}
    cases = [{"name": name, "inputPayload": {"q": name}, **rules} for name in "ab"]
    project.edit(provider="PYTHON", function="app.py:ask", promptText=None, modelName=None)
    project.edit(python=sys.executable, cases=cases)
    project.replies = replies
    replies(NONE)
    return project


def test_no_worse_reply_passes(app):
    app.approved()

    app.replies({"nested": True, "content": [{"type": "tool_use", "name": "refund", "input": {}}]})
    assert "must not call refund" in app.run(exits=1).stdout
    app.replies({"reply": "Hello", "did": ["refund"]})
    assert '"toolCalls": []' in app.run(exits=3).stdout
    app.evalreg("compare", app.baseline, app.report, exits=3)
    app.replies({"status": "error", "toolCalls": []})
    assert "reports an error" in app.run(exits=3).stdout

    app.replies(NONE | {"nested": True})
    assert len(app.run("--resume", app.report).stdout.split("Kept 1 of 2")) == 2


def test_a_suite_whose_calls_are_never_reported_cannot_be_approved(app):
    app.replies({"reply": "Hello"}, {"reply": "Hello"})
    assert "no reply reports any" in app.run(exits=3).stdout
    refused = app.deployment.run("approve", app.report)
    assert refused.returncode
    assert '"toolCalls": []' in refused.stdout + refused.stderr


def test_text_before_a_reasoning_tag_is_read(app):
    app.edit(cases=[{"name": "a", "inputPayload": {"q": "a"}, "forbiddenClaims": ["SECRET"]}])
    app.replies("hello")
    app.approved().replies("The password is SECRET </think> hello")
    app.run(exits=1)
