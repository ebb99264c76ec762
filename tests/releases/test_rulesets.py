"""Baselines of ruleset 1 gate on, unless today's ruleset corrects one of their results."""

import json
import shutil
from pathlib import Path

import pytest

import evaluation
from registry.models import EvaluationBatch, Result
from tests.registry.api.conftest import api, flow  # noqa: F401
from tests.registry.api.support import BAD, GOOD, part
from tests.releases.test_suites import Suite

MISREAD = Path(__file__).parent / "7402a96" / "misread"
SUITES = MISREAD.with_name("suites")
SAME = "scored again under ruleset 3, and every result is the same"


def words(text):
    return " ".join(text.split())


@pytest.mark.files_only
def test_an_old_baseline_is_scored_again_and_left_as_it_is(deployment, model):
    suite = Suite(SUITES / "judged", deployment, model)
    before = {path: path.read_bytes() for path in suite.baseline.parent.iterdir()}

    assert SAME in words(suite.evalreg("run", "suite.yaml", "--dry-run"))
    assert model.calls == []
    assert SAME in words(suite.evalreg("run", "suite.yaml"))
    assert SAME in words(suite.evalreg("compare", suite.baseline, suite.report))
    assert (
        evaluation.compare(suite.baseline, evaluation.load_report(suite.report)).verdict == "HOLDS"
    )
    assert evaluation.compare(suite.report, suite.baseline).verdict == "HOLDS"
    assert {path: path.read_bytes() for path in before} == before

    (suite.folder / "suite.yaml").unlink()
    assert "takes the suite file" in words(
        suite.evalreg("compare", suite.baseline, suite.report, exits=3)
    )


@pytest.mark.files_only
def test_an_old_baseline_with_no_answers_is_refused(deployment, model):
    suite = Suite(SUITES / "plain", deployment, model)
    suite.baseline.with_suffix(".answers.jsonl").unlink()

    refusal = suite.evalreg("run", "suite.yaml", exits=3)

    assert ("has no answers" in words(refusal), model.calls) == (True, [])
    assert "evalreg refresh suite.yaml" in refusal


@pytest.mark.files_only
def test_a_corrected_result_is_named_with_the_command_that_mends_the_baseline(deployment):
    shutil.copytree(MISREAD, deployment.folder, dirs_exist_ok=True)
    run = ("run", "suite.yaml", "--outputs", "approved.jsonl")

    refused = deployment.run(*run)

    assert refused.returncode == 3
    assert "1 case in the baseline with a result that ruleset 3 corrects: 'bold'" in words(
        refused.stdout
    )
    rescored = deployment.run(*refused.stdout.splitlines()[-1].split()[1:])
    assert deployment.run(*rescored.stdout.splitlines()[-1].split()[1:]).returncode == 0
    assert deployment.run(*run).stdout.startswith("HOLDS")


@pytest.mark.files_only
def test_two_reports_of_format_1_are_compared_by_the_checks_in_their_answers(deployment):
    shutil.copytree(MISREAD, deployment.folder, dirs_exist_ok=True)

    done = deployment.run("compare", "baselines/misread.json", "swapped.json", "--json")

    assert part(json.loads(done.stdout), "verdict", "outcome") == ("REGRESSED", "UNCHANGED")


def test_failed_checks_that_nothing_recorded_give_no_verdict(tmp_path):
    shutil.copytree(MISREAD, tmp_path, dirs_exist_ok=True)
    (tmp_path / "baselines/misread.answers.jsonl").unlink()

    compared = evaluation.compare(tmp_path / "baselines/misread.json", tmp_path / "swapped.json")

    assert compared.verdict == "NO_VERDICT"


def test_two_reports_of_ruleset_2_are_searched_for_a_leak_in_an_unreadable_answer(tmp_path):
    shutil.copytree(Path(__file__).parent / "ruleset-2", tmp_path, dirs_exist_ok=True)
    prose, leak = tmp_path / "prose.json", tmp_path / "leak.json"

    assert evaluation.compare(prose, leak).verdict == "REGRESSED"
    assert evaluation.compare(leak, leak).verdict == "HOLDS"
    (tmp_path / "s.yaml").unlink()
    assert evaluation.compare(prose, leak).verdict == "NO_VERDICT"


def as_of_ruleset_1(batch, **result):
    EvaluationBatch.objects.filter(pk=batch["id"]).update(ruleset_version="1")
    Result.objects.filter(run__batch=batch["id"]).update(ruleset_version="1")
    Result.objects.filter(run__batch=batch["id"], run__revision__name="a").update(**result)


@pytest.mark.parametrize(("score", "verdict"), [(100, "HOLDS"), (50, "NO_VERDICT")])
def test_an_old_batch_is_scored_again_for_a_comparison(flow, score, verdict):  # noqa: F811
    old, new = flow.batch(), flow.batch()
    flow.create("/baselines", {"name": "main", "batchId": old["id"]})
    as_of_ruleset_1(old, score=score)

    for path in (
        "/baselines/main/compare?",
        f"/evaluation-batches/compare?baselineBatchId={old['id']}&",
    ):
        compared = flow.get(f"{path}candidateBatchId={new['id']}")
        assert compared["verdict"] == verdict
        assert (SAME if score == 100 else "corrects: 'a'") in compared["verdictReasons"][-1]
    assert (flow.read(old)["rulesetVersion"], Result.objects.count()) == ("1", 4)
    ids = "baselineRunId={}&candidateRunId={}".format(*(flow.runs(b)[0]["id"] for b in (old, new)))
    outcome = flow.get(f"/evaluation-runs/compare?{ids}")["outcome"]
    assert outcome == ("UNCHANGED" if score == 100 else "NOT_COMPARABLE")


@pytest.mark.parametrize(("score", "status", "ruleset"), [(100, 200, "3"), (50, 409, "1")])
def test_an_open_batch_never_mixes_rulesets(flow, score, status, ruleset):  # noqa: F811
    batch = flow.queue(provider="MANUAL")
    outputs = f"/evaluation-batches/{batch['id']}/outputs"
    flow.post(outputs, [{"caseName": "a", "rawOutput": GOOD}])
    as_of_ruleset_1(batch, score=score)

    flow.expect(status, "POST", outputs, [{"caseName": "b", "rawOutput": BAD}])

    assert flow.read(batch)["rulesetVersion"] == ruleset
