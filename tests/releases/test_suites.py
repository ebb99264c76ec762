"""Suites, baselines and reports that the releases wrote still mean what they meant."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from tests.releases import model as script
from tests.releases.record_suites import commands_of
from tests.releases.same import as_read, differences, without

pytestmark = pytest.mark.files_only

HERE = Path(__file__).parent
SUITES = sorted(HERE.glob("*/suites/*"))
AUTO = HERE / "9413a54" / "suites" / "auto"
FIXED_REPEATS = [folder for folder in SUITES if folder != AUTO]
COMMANDS = [(folder, name) for folder in SUITES for name in commands_of(folder)]
FROZEN = {
    "7402a96": "52715a2969c506dfbfbe12b655f847cfc136a80e20c3e4a5239fa123d100cd56",
    "9413a54": "df67434090e24cb9b99c4ddf67f90e7b359ae7b0ea47796541b184e0154f2777",
}
TIMES = {"latencyMs", "latencyP50Ms", "latencyP95Ms", "startedAt"}
OF_THE_TOOL = {"toolVersion", "formatVersion", "rulesetVersion", "checksum"}
OF_ONE_RUN = {"report", "run", "candidateRunId", "evaluationCaseId", *TIMES}


class Suite:
    """A copy of a release's suite, with its baseline and recordings, in a deployment's folder."""

    def __init__(self, source, deployment, model):
        shutil.copytree(source, deployment.folder, dirs_exist_ok=True)
        self.deployment, self.folder = deployment, deployment.folder
        self.baseline = self.folder / "baselines" / f"{source.name}.json"
        model.models, model.answer = script.MODELS, script.usual

    def evalreg(self, *arguments, exits=0):
        done = self.deployment.run(*arguments)
        assert done.returncode == exits, done.stdout + done.stderr
        return done.stdout

    def run(self, *options, exits=0):
        return json.loads(self.evalreg("run", "suite.yaml", "--json", *options, exits=exits))

    def recording(self, name):
        return self.folder / "recorded" / f"{name}.json"

    def recorded(self, name):
        return json.loads(self.recording(name).read_bytes())

    @property
    def report(self):
        return max((self.folder / "reports").glob("*Z.json"))


def label(value):
    return f"{value.parents[1].name}-{value.name}" if isinstance(value, Path) else value


def for_each(folders):
    return pytest.mark.parametrize("suite", folders, indirect=True, ids=label)


@pytest.fixture
def suite(request, deployment, model):
    return Suite(request.param, deployment, model)


def read(report):
    answers = report.with_suffix(".answers.jsonl").read_bytes().splitlines()
    return [as_read(report), list(map(json.loads, answers))]


def changes(old, new, *, but=frozenset()):
    """How a report and its answers differ from those that a release wrote."""
    return list(differences(without(OF_THE_TOOL | OF_ONE_RUN | but, read(old)), read(new)))


def changes_from_baseline(suite, *, but=frozenset()):
    """The baseline's own run was held to no baseline, so its origin is left out."""
    return changes(suite.baseline, suite.report, but=but | {"origin"})


def comparison_changes(old, new):
    """The releases sent a schema beside tools, and so did not warn that it is left out."""
    if "warnings" in new:
        new = new | {
            "warnings": [
                w for w in new["warnings"] if "under a schema" not in w or w in old["warnings"]
            ]
        }
    return list(differences(without(OF_THE_TOOL | OF_ONE_RUN, old), new))


def assert_asked(model, requests):
    """Compares text, since the order of keys and `1.0` against `1` matter."""
    assert json.dumps(script.requests_to(model)) == json.dumps(list(map(mended, requests)))


def mended(request):
    """A release's request, with the two changes that servers need when there are tools."""
    body = {}
    for key, value in request["body"].items():
        if key != "response_format" or "tools" not in request["body"]:
            body[key] = value
        if key == "store" and "tools" in request["body"]:
            body["include"] = ["reasoning.encrypted_content"]
    return request | {"body": body}


@pytest.mark.parametrize("release", FROZEN)
def test_the_files_are_those_that_the_release_wrote(release):
    digest = hashlib.sha256()
    for path in sorted((HERE / release).rglob("*")):
        if path.is_file() and not path.name.startswith("."):
            digest.update(path.relative_to(HERE).as_posix().encode() + path.read_bytes())

    assert digest.hexdigest() == FROZEN[release]


@for_each(FIXED_REPEATS)
def test_a_new_run_holds_and_asks_and_writes_what_the_release_did(suite, model):
    assert suite.run()["verdict"] == "HOLDS"

    assert_asked(model, suite.recorded("requests"))
    assert changes_from_baseline(suite) == []


@for_each(SUITES)
def test_a_worse_model_regresses_as_it_did(suite, model):
    model.answer = script.worse

    comparison = suite.run(exits=1)

    assert comparison_changes(suite.recorded("comparison"), comparison) == []
    regressed = suite.recording("regressed")
    assert changes(regressed, suite.report) == []
    assert suite.evalreg("compare", suite.baseline, regressed, exits=1).startswith("REGRESSED")


@for_each(FIXED_REPEATS)
@pytest.mark.parametrize("line", ["run suite.yaml --resume", "rescore --suite suite.yaml"])
def test_the_old_answers_and_verdicts_are_reused_with_no_call(suite, model, line):
    suite.evalreg(*line.split(), suite.baseline)

    assert model.calls == []
    # A resumed run that calls no model detects no version of it.
    assert changes_from_baseline(suite, but={"detectedModelVersion"}) == []


@for_each(FIXED_REPEATS)
def test_resuming_an_old_report_calls_only_for_what_errored(suite, model):
    assert suite.run("--resume", "recorded/errored.json")["verdict"] == "HOLDS"

    errored = [request for request in suite.recorded("requests") if "A-1" in json.dumps(request)]
    assert errored
    assert_asked(model, errored)
    assert changes_from_baseline(suite) == []


@pytest.mark.parametrize(("source", "name"), COMMANDS, ids=label)
def test_a_command_asks_writes_and_prints_what_it_did(source, name, deployment, model):
    suite, command = Suite(source, deployment, model), commands_of(source)[name]
    model.answer = getattr(script, command.get("model", "usual"))

    printed = suite.evalreg(*command["line"].split(), exits=command["exits"])

    assert_asked(model, suite.recorded(f"{name}.requests"))
    assert changes(suite.recording(name), suite.report) == []
    if "--json" in command["line"]:
        old = suite.recorded(f"{name}.comparison")
        assert comparison_changes(old, json.loads(printed)) == []


@for_each([AUTO])
@pytest.mark.parametrize("name", ["holding", "doubted", "capped", "regressed"])
def test_an_old_auto_report_compares_to_the_verdict_of_its_run(suite, name):
    old = suite.recorded("comparison" if name == "regressed" else f"{name}.comparison")
    files = (f"baselines/{suite.baseline.name}", suite.recording(name))

    printed = suite.evalreg("compare", *files, "--json", exits=old["exitCode"])

    assert comparison_changes(old, json.loads(printed)) == []


@for_each([AUTO])
def test_a_baseline_for_auto_has_the_five_runs_that_it_had(suite, model):
    suite.run("--no-compare")

    assert_asked(model, suite.recorded("requests"))
    assert changes_from_baseline(suite) == []


@for_each([AUTO])
@pytest.mark.parametrize(
    ("stopped", "answer", "finished", "exits"),
    [("errored", script.usual, "holding", 0), ("capped", script.worse, "regressed", 1)],
)
def test_an_old_auto_run_resumes_to_the_same_end(suite, model, stopped, answer, finished, exits):
    model.answer = answer

    suite.run("--resume", suite.recording(stopped), exits=exits)

    assert changes(suite.recording(finished), suite.report) == []
    old, new = read(suite.recording(stopped))[1], read(suite.report)[1]
    assert len(model.calls) == len(new) - sum(line["status"] != "ERROR" for line in old)


@for_each([HERE / "9413a54" / "suites" / "labelled"])
def test_an_old_baseline_holds_its_whole_prompt(suite, model):
    others = ("--set", "promptText=Another.", "--set", "systemPrompt=Another.")

    suite.evalreg("refresh", "suite.yaml", "--afresh", *others)

    assert_asked(model, suite.recorded("requests"))


@for_each([HERE / "9413a54" / "suites" / "labelled"])
def test_an_old_refresh_can_be_approved_and_an_old_partial_report_cannot(suite):
    approve = ("approve", "--suite", "suite.yaml")
    refused = suite.deployment.run(*approve, suite.recording("partial"))
    assert (refused.returncode, "partial" in refused.stderr.lower()) == (2, True), refused.stderr

    (suite.folder / "later.jsonl").replace(suite.folder / "cases.jsonl")
    suite.evalreg(*approve, suite.recording("refreshed"))

    assert suite.run()["summary"] == "HOLDS: none of 3 cases got worse."


@for_each([folder for folder in FIXED_REPEATS if folder.name not in ("application", "python")])
def test_a_release_s_baseline_replays_with_no_call(suite, model):
    found = suite.run("--replay")

    assert (found["verdict"], model.calls) == ("HOLDS", [])
    assert found["replayed"]["calls"] == found["replayed"]["outOf"]
