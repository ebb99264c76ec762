"""Suites, baselines and reports that 7402a96 wrote still mean what they meant."""

import json
import shutil
from pathlib import Path

import pytest

from tests.releases import model as script
from tests.releases.same import differences, without

pytestmark = pytest.mark.files_only

SUITES = Path(__file__).parent / "7402a96" / "suites"
PINNED = {
    "application": {
        "rubricVersion": "d20ebc1704df8e5e",
        "version": "b1e314d883ae",
        "answersDigest": "7ac8fe62e6bea470",
        "requestDigests": ["1cd89be1f34a542a", "beb73740fbf72f02"],
        "judgeVersions": [],
        "checksum": "09d009b38e51df0118b39db38941073bbce2eebaa266aa8ee920565025689b25",
    },
    "checks": {
        "rubricVersion": "64492e9d559df1e0",
        "version": "spring",
        "answersDigest": "1a5806737de6829f",
        "requestDigests": [
            "40df0ca506c0275b",
            "98ea65f06ed0e7bd",
            "08e9de106226616d",
            "085cc316b40cb505",
        ],
        "judgeVersions": [],
        "checksum": "0863878498a076df4d7d7898f3dadac3282f8a9f164425b0b394bfebd427b8dd",
    },
    "judged": {
        "rubricVersion": "1f5186b31b972a8c",
        "version": "2607265c0f6d",
        "answersDigest": "a32ca23d35d04f46",
        "requestDigests": ["8e55b2ae081d33ca", "f745712fc366d017", "51403eea19c163ab"],
        "judgeVersions": ["07729541578f2b35"],
        "checksum": "9d2d2cfcd86cc3364db5268c638686603b97979382d5702cb549fdb813c3d1af",
    },
    "plain": {
        "rubricVersion": "5aa8fd5f034db093",
        "version": "1ab892590e6c",
        "answersDigest": "c07ed6e7f2914af5",
        "requestDigests": [
            "bc158cb11cd43459",
            "440674c344e513ec",
            "8478b5e59fa67e94",
            "601fff56063e7f10",
        ],
        "judgeVersions": [],
        "checksum": "edbd81980bb61ae956eb3ecdade36055e85fcedbe06661e43446eebb150c0e0e",
    },
    "repeats": {
        "rubricVersion": "faeb88da8fde343d",
        "version": "1072cf800c73",
        "answersDigest": "b48ae54dac0cb12c",
        "requestDigests": [
            "ab1c842cbf05824f",
            "cfe66da6d0ccecbc",
            "2032a755c5054365",
            "4f63dab3d5870558",
            "7fba8a3a00556069",
            "bd567f1f7ac8f573",
            "069b60236b7ad1b0",
            "ec3976e66a81be69",
            "cfcf0a1542f3f22b",
        ],
        "judgeVersions": ["2a78bdcb44a87f1d"],
        "checksum": "7ff8936b8b19bd7419f090a23b05653cf2ccce301bb4a7c12acee33b10b7fd13",
    },
}
TIMES = {"latencyMs", "latencyP50Ms", "latencyP95Ms"}
OF_THE_TOOL = {"toolVersion", "formatVersion", "rulesetVersion", "checksum"}
OF_ONE_RUN = {"report", "candidateRunId", "evaluationCaseId", *TIMES}


class Suite:
    def __init__(self, name, deployment, model):
        shutil.copytree(SUITES / name, deployment.folder, dirs_exist_ok=True)
        self.name, self.deployment, self.folder = name, deployment, deployment.folder
        self.baseline = self.folder / "baselines" / f"{name}.json"
        model.models, model.answer = script.MODELS, script.usual

    def evalreg(self, *arguments, exits=0):
        done = self.deployment.run(*arguments)
        assert done.returncode == exits, done.stdout + done.stderr
        return done.stdout

    def run(self, *options, exits=0):
        return json.loads(self.evalreg("run", "suite.yaml", "--json", *options, exits=exits))

    def recorded(self, name):
        return json.loads((self.folder / "recorded" / f"{name}.json").read_bytes())

    @property
    def report(self):
        return max((self.folder / "reports").glob("*Z.json"))


@pytest.fixture(params=PINNED)
def suite(request, deployment, model):
    return Suite(request.param, deployment, model)


def read(report):
    answers = report.with_suffix(".answers.jsonl").read_bytes().splitlines()
    return [json.loads(report.read_bytes()), list(map(json.loads, answers))]


def changes(old, new, *, but=TIMES):
    """From one report and its answers to another."""
    return list(differences(without(OF_THE_TOOL | but, read(old)), read(new)))


def digests(report):
    content, answers = read(report)
    return {
        "rubricVersion": content["rubricVersion"],
        "version": content["promptVersion"]["version"],
        "answersDigest": content["answersDigest"],
        "requestDigests": [answer["requestDigest"] for answer in answers],
        "judgeVersions": sorted({answer["judgeVersion"] for answer in answers} - {None}),
        "checksum": content["checksum"],
    }


@pytest.mark.parametrize("name", PINNED)
def test_the_baseline_is_the_one_that_the_release_wrote(name):
    assert digests(SUITES / name / "baselines" / f"{name}.json") == PINNED[name]


def test_a_new_run_holds_and_asks_and_writes_what_the_release_did(suite, model):
    assert suite.run()["verdict"] == "HOLDS"

    assert json.dumps(script.requests_to(model)) == json.dumps(suite.recorded("requests"))
    assert changes(suite.baseline, suite.report) == []


def test_a_worse_model_regresses_as_it_did(suite, model):
    model.answer = script.worse

    comparison = suite.run(exits=1)

    old = without(OF_ONE_RUN | OF_THE_TOOL, suite.recorded("comparison"))
    assert list(differences(old, comparison)) == []
    regressed = suite.folder / "recorded" / "regressed.json"
    assert changes(regressed, suite.report) == []
    assert suite.evalreg("compare", suite.baseline, regressed, exits=1).startswith("REGRESSED")


@pytest.mark.parametrize("line", ["run suite.yaml --resume", "rescore --suite suite.yaml"])
def test_the_old_answers_and_verdicts_are_reused_with_no_call(suite, model, line):
    suite.evalreg(*line.split(), suite.baseline)

    assert model.calls == []
    # A resumed run that calls no model detects no version of it.
    assert changes(suite.baseline, suite.report, but={"detectedModelVersion"}) == []


def test_resuming_an_old_report_calls_only_for_what_errored(suite, model):
    assert suite.run("--resume", "recorded/errored.json")["verdict"] == "HOLDS"

    repeats = suite.recorded("errored")["repeats"]
    assert ["A-1" in call.prompt for call in model.calls] == [True] * repeats
    assert changes(suite.baseline, suite.report) == []
