"""Every policy of reuse makes the same model calls through the command and through the API."""

import json
from collections import Counter

import pytest

from tests.model_server import Status
from tests.registry.api.support import GOOD, Api, asked, by_case
from tests.registry.cli.project import Project

pytestmark = pytest.mark.files_only

REFUSED = "refused"
NO_KEY = {"type": "regex", "value": r"sk-\w+", "negate": True}


def case(name, message=None, **fields):
    usual = {"inputPayload": {"message": message or name}, "expectedOutput": {"status": "OK"}}
    return {"name": name, **usual, **fields}


class Command:
    """A suite file, and the commands that a user types for each policy."""

    def __init__(self, project):
        self.project, self.model = project, project.model

    def start(self, cases, **settings):
        self.project.edit(cases=cases, promptText="Answer.", modelName="test-model", **settings)
        self.project.deployment.run("run", "suite.yaml", "--no-compare")
        self.first, self.cases_then = self.project.report, cases

    def change(self, cases):
        self.project.edit(cases=cases)

    def apply(self, policy):
        """Returns how many runs passed, or None if nothing was run."""
        project, reports = self.project, len(self.project.reports)
        resume = ["run", "suite.yaml", "--resume", project.report, "--no-compare"]
        if policy in ("retry", "top-up"):  # they keep the cases as they were
            self.change(self.cases_then)
        lines = {
            "resume": resume,
            "retry": resume,
            "top-up": [*resume, "--set", "repeats=5"],
            "refresh": ["refresh", "suite.yaml", "--baseline", self.first],
            "rescore": ["rescore", self.first, "--suite", "suite.yaml"],
        }
        done = project.deployment.run(*lines[policy])
        assert "Traceback" not in done.stderr
        return project.read()["totals"]["passedRuns"] if len(project.reports) > reports else None


class Registry:
    """A workflow, and the requests for each policy. A case that is renamed is a new row."""

    def __init__(self, model):
        self.flow, self.model = Api().flow(), model

    def start(self, cases, **settings):
        self.change(cases)
        self.first = self.flow.batch(**settings)

    def change(self, cases):
        for name in self.flow.cases.keys() - {each["name"] for each in cases}:
            self.flow.edit(name, enabled=False)
        for each in cases:
            if each["name"] in self.flow.cases:
                self.flow.edit(each["name"], **each)
            else:
                self.flow.case(**each)

    def apply(self, policy):
        # A batch has no suite to resume under, so the nearest act is a refresh.
        action = "refresh" if policy == "resume" else policy
        reply = self.flow.send("POST", f"/evaluation-batches/{self.first['id']}/{action}")
        assert reply.status_code in (200, 201, 409), reply.content
        return None if reply.status_code == 409 else self.flow.finish(reply.json())["passedRuns"]


A, B = case("a"), case("b")


def edited(*cases, then=(A, B), **settings):
    def situation(side, policy):
        side.start(list(then), **settings)
        side.change(list(cases))

    return situation


def an_errored_run(side, policy):
    side.model.answer = by_case(b=Status(400))
    side.start([A, B])


def an_errored_run_and_a_rename(side, policy):
    an_errored_run(side, policy)
    side.change([case("x", "a"), B])


def a_try_that_errored(side, policy):
    edited(A, B, case("c"), case("d"))(side, policy)
    side.model.answer = by_case(a=Status(400), c=Status(400))
    side.apply(policy)


def a_redacted_answer(side, policy):
    side.model.answer = by_case(b=json.dumps({"status": "OK", "key": "sk-test-openai-key"}))
    edited(A, B | {"checks": [NO_KEY]}, provider="OPENAI")(side, policy)


def moved(before):
    def situation(side, policy):
        side.model.models = {"test-model": "old"}
        before(side, policy)
        side.model.models = {"test-model": "new"}

    return situation


# Each letter is one call for that input. A baseline file cannot hold an error, hence the Nones.
# fmt: off
POLICIES =                                  "resume", "retry", "top-up",    "refresh", "rescore"
TABLE = {
    "nothing changed": (edited(A, B),       "",       "",      "aaaabbbb",  "",        ""),
    "an errored run": (an_errored_run,      "b",      "b",     "aaaabbbbb", None,      ""),
    "a try that errored": (a_try_that_errored,
                                            "c",      "",      "aaaa",      "c",       ""),
    "a rename": (edited(case("x", "a"), B), "",       "",      "aaaabbbb",  "",        ""),
    "a rename and an error": (an_errored_run_and_a_rename,
                                            "b",      "b",     "aaaabbbbb", None,      ""),
    "swapped names": (edited(case("a", "b"), case("b", "a")),
                                            "",       "",      "aaaabbbb",  "",        ""),
    "a changed check": (edited(A, B | {"expectedOutput": {"status": "NO"}}),
                                            "",       "",      "aaaabbbb",  "",        ""),
    "a changed input": (edited(A, case("b", "c")),
                                            "c",      "",      "aaaabbbb",  "c",       REFUSED),
    "an added case": (edited(A, B, case("c")),
                                            "c",      "",      "aaaabbbb",  "c",       ""),
    "an added twin": (edited(case("x", "a"), A, B),
                                            "a",      "",      "aaaabbbb",  "a",       ""),
    "a removed case": (edited(A),           "",       "",      "aaaabbbb",  "",        ""),
    "more repeats": (edited(A, case("x", "b"), case("c"), repeats=3),
                                            "ccc",    "",      "aabb",      "ccc",     ""),
    "a redacted answer": (a_redacted_answer,
                                            "b",      "",      "aaaabbbb",  "b",       ""),
    "moved weights": (moved(edited(case("x", "a"), B)),
                                            "",       "",      REFUSED,     "",        ""),
    "moved weights and an error": (moved(an_errored_run),
                                            REFUSED,  REFUSED, REFUSED,     None,      ""),
    "moved weights and an added case": (moved(edited(A, B, case("c"))),
                                            REFUSED,  "",      REFUSED,     REFUSED,   ""),
}
# fmt: on


@pytest.mark.parametrize(
    ("situation", "policy", "expected"),
    [
        pytest.param(situation, policy, expected, id=f"{policy} after {name}")
        for name, (situation, *row) in TABLE.items()
        for policy, expected in zip(POLICIES, row, strict=True)
        if expected is not None
    ],
)
def test_both_make_the_same_calls(db, settings, deployment, model, situation, policy, expected):
    settings.EVALREG_ON_LOOPBACK = True
    requests, passed = [], []
    for side in (Command(Project(deployment, model)), Registry(model)):
        model.answer = GOOD
        situation(side, policy)
        model.answer, model.calls[:] = GOOD, []
        passed.append(side.apply(policy))
        requests.append(Counter(json.dumps(call.body) for call in model.calls))
        assert "".join(sorted(map(asked, model.calls))) == expected.replace(REFUSED, "")

    assert requests[0] == requests[1]
    if expected == REFUSED:
        assert passed == [None, None]
    elif (policy, expected) == ("retry", ""):
        assert passed[1] is None  # the registry makes no batch that would have nothing to do
    else:
        assert passed[0] == passed[1] is not None
