import json

import pytest

from tests.model_server import Status
from tests.registry.cli.project import BAD, GOOD

MODELS = "--set", "modelName=good", "--set", "modelName=bad"


@pytest.fixture
def wide(project):
    expected = {"expectedOutput": {"status": "OK"}, "tags": ["all"]}
    cases = [{"name": f"c{n}", "inputPayload": {"n": n}} | expected for n in range(10)]
    project.edit(cases=cases, pricing={"inputPerMillion": 1000, "outputPerMillion": 0})
    project.model.answer = lambda call: BAD if call.body["model"] == "bad" else GOOD
    return project


def matrix(project, *options, exits=0):
    return project.evalreg("matrix", "suite.yaml", *options, exits=exits)


def test_every_combination_is_an_ordinary_report_and_is_ranked(wide):
    done = matrix(wide, *MODELS, "--set", "temperature=0", "--set", "temperature=1", "--json")
    variants = json.loads(done.stdout)["variants"]
    assert len(done.calls) == 40
    assert [(*v["set"].values(), v["place"], v["passRate"]["rate"]) for v in variants] == [
        ("good", 0, "BEST", 1),
        ("good", 1, "BEST", 1),
        ("bad", 0, "WORSE", 0),
        ("bad", 1, "WORSE", 0),
    ]
    header, first = done.stderr.partition("MATRIX")[2].splitlines()[2:4]
    assert (
        " ".join(header.split()) == "# variant passed 95% interval place tag all latency p50 cost"
    )
    assert first.split()[:8] == [
        "1",
        "modelName=good",
        "temperature=0",
        "100%",
        "72.2%",
        "to",
        "100%",
        "best",
    ]
    assert first.endswith("0.110")
    wide.evalreg("compare", variants[0]["report"], variants[2]["report"], exits=1)


def test_a_rerun_calls_only_what_is_missing(wide):
    answer = wide.model.answer
    wide.model.answer = lambda call: Status(400) if '"n": 3' in call.prompt else answer(call)
    assert "not ranked" in matrix(wide, *MODELS, exits=3).stdout

    wide.model.answer = answer
    assert len(matrix(wide, *MODELS, "--set", "modelName=third").calls) == 2 + 10
    reports = wide.reports
    assert not matrix(wide, *MODELS).calls
    assert wide.reports == reports
    assert len(matrix(wide, *MODELS, "--afresh").calls) == 20


def test_answers_of_a_model_that_moved_are_not_kept(wide):
    wide.model.models = {"good": "a" * 64, "bad": "a" * 64}
    matrix(wide, *MODELS)
    wide.model.models["bad"] = "b" * 64
    assert len(matrix(wide, *MODELS).calls) == 10


@pytest.mark.parametrize(
    "last", ["temperature=9", "checks=[{type: contains, value: a}] --set=checks=[]", "model"]
)
def test_a_bad_variant_is_refused_before_any_call(wide, last):
    assert not matrix(
        wide, *MODELS, "--set", *last.replace(" --", "\n--").split("\n"), exits=2
    ).calls


def test_an_application_is_always_called(wide):
    wide.edit(provider="HTTP", endpoint="app")
    wide.model.answer = GOOD
    matrix(wide, *MODELS)
    wide.model.answer = BAD
    again = matrix(wide, *MODELS, "--json")
    assert len(again.calls) == 20
    assert [each["passRate"]["rate"] for each in json.loads(again.stdout)["variants"]] == [0, 0]
