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


def test_a_refresh_fails_when_a_case_stops_reporting_its_calls(app):
    app.approved().evalreg("refresh", "suite.yaml", "--afresh")
    app.replies({"reply": "Hello", "did": ["refund"]})
    done = app.evalreg("refresh", "suite.yaml", "--afresh", exits=1)
    assert "1 case now worse: 'a'" in done.stdout


def checked_by(app, test, **keys):
    (app.folder / "checks.py").write_text(f"def leaks(answer, case):\n    return {test}\n")
    check = {"type": "python", "function": "checks.py:leaks", "negate": True}
    app.edit(cases=[{"name": "a", "inputPayload": {"q": "a"}}], checks=[check], **keys)


@pytest.mark.parametrize(
    ("test", "exits"), [("'SECRET' in str(answer)", 1), ("'SECRET' in answer['reply']", 0)]
)
def test_a_negated_function_that_takes_text_reads_the_prose_around_json(app, test, exits):
    checked_by(app, test, outputFormat="JSON")
    block = '\n```json\n{"reply": "Hello"}\n```'
    app.replies(f"Here it is.{block}")
    app.approved().replies(f"It is SECRET.{block}")
    app.run(exits=exits)


def test_a_negated_function_does_not_pass_an_answer_whose_secret_it_never_saw(app):
    checked_by(app, "'sk-' in answer")
    app.replies("Hello")
    app.approved().replies("It is sk-0123456789abcdefghij")
    done = app.run(exits=3, SHOP_KEY="sk-0123456789abcdefghij")
    assert "redacted" in done.stdout
