import json
from dataclasses import replace

import pytest

from evaluation.reports.format import dump_report, load_report
from providers.model_calls import NO_CALL
from tests.providers.helpers import raw_json
from tests.registry.cli.project import GOOD

LIMIT = {"metric": "cost", "maxIncrease": 0.2}


def metered(call):
    """Counts the same tokens for each sentence of the prompt that asks for care."""
    text = {"type": "message", "content": [{"type": "output_text", "text": GOOD}]}
    size = call.prompt.count("Be careful.")
    usage = {"input_tokens": 60 * size, "output_tokens": 10 * size}
    return raw_json({"output": [text], "usage": usage, "model": "gpt-4o-2024-08-06"})


@pytest.fixture
def hosted(project, model):
    model.answer = metered
    project.edit(provider="OPENAI", modelName="gpt-4o", thresholds=[LIMIT])
    return project


def test_a_run_whose_cost_tripled_fails_until_it_is_approved(hosted):
    hosted.approved()
    assert hosted.read()["usage"]["cost"] == 0.00075
    assert "about 0.000750 US dollars" in " ".join(hosted.run("--dry-run").stdout.split())
    hosted.edit(promptText="Be careful. " * 3)

    done = hosted.run("--json", "--markdown", "s.md", "--junit", "s.xml", exits=1)

    found = json.loads(done.stdout)
    (limit,) = found["thresholds"]
    assert (limit["baselineValue"], limit["value"], limit["met"]) == (0.00025, 0.00075, False)
    assert found["spending"][0]["change"] == 2
    for name in ("s.md", "s.xml"):
        assert "moved by a fifth or more" in (hosted.folder / name).read_text()
    hosted.evalreg("compare", hosted.baseline, hosted.report, exits=1)
    hosted.evalreg("approve", hosted.report, "--no-answers")
    assert "fifth" not in hosted.run().stdout


def test_asking_again_compares_one_trial_with_one(hosted):
    hosted.edit(repeats="auto", cases=[hosted.suite["cases"][0] | {"name": n} for n in "abcdef"])
    hosted.approved()
    hosted.edit(promptText="Be careful. " * 2)

    assert "(+100%)" in hosted.run(exits=1).stdout


def test_a_baseline_that_has_no_cost_is_priced_from_its_answers(hosted):
    hosted.approved()
    report = load_report(hosted.baseline)
    cases = [replace(case, spent=b"") for case in report.results.cases]
    results = replace(report.results, cases=cases, usage=replace(report.results.usage, cost=None))
    hosted.baseline.write_text(dump_report(replace(report, results=results)))

    assert "0.000750 -> 0.000750" in hosted.run().stdout


APP = """\
import json, os, urllib.request


def answer(case):
    url = os.environ["OPENAI_BASE_URL"].removesuffix("/v1") + "/v1/responses"
    for _ in range(int(os.environ.get("TURNS", 1))):
        body = json.dumps({"model": "gpt-4o", "input": "Be careful."}).encode()
        urllib.request.urlopen(url, body).read()
    return {"status": "OK"}
"""


def test_a_function_is_told_of_observe_and_is_then_held_to_its_calls(hosted):
    (hosted.folder / "app.py").write_text(APP)
    limits = [LIMIT, {"metric": "modelCalls", "maxIncrease": 0.5}]
    hosted.edit(provider="PYTHON", function="app.py:answer", promptText=None, modelName=None)
    hosted.edit(thresholds=limits)
    assert "`observe: true`" in " ".join(hosted.run("--dry-run").stderr.split())
    assert "`observe: true`" in " ".join(hosted.run(exits=3).stdout.split())

    hosted.edit(observe=True)
    hosted.approved()

    looped = hosted.run(exits=1, TURNS="3").stdout
    assert looped.startswith("MISSED: 2 of 2")
    assert "calls     3 -> 9" in looped
    assert " ".join(NO_CALL.split()[:6]) in " ".join(hosted.run(exits=3, TURNS="0").stdout.split())


def test_a_rise_with_no_threshold_is_told_among_several_suites_and_at_approval(hosted):
    hosted.edit(thresholds=None)
    hosted.approved()
    hosted.edit(promptText="Be careful. " * 2)

    assert "moved by a fifth" in hosted.evalreg("run", ".").stdout
    assert "moved by a fifth" in hosted.evalreg("approve", hosted.report).stdout


def test_a_baseline_keeps_the_new_tokens_of_an_answer_that_did_not_change(project, model):
    def reporting(sent):
        usage = {"input_tokens": sent, "output_tokens": 1}
        model.answer = json.dumps({"answer": GOOD, "usage": usage})

    project.edit(provider="HTTP", endpoint="app", runConfig={"answerPath": "answer"})
    for sent in (900, 100):
        reporting(sent)
        project.approved()

    project.evalreg("rescore", project.baseline, "--suite", "suite.yaml")
    assert project.read()["usage"]["inputTokens"] == 300
