import json

import pytest

from evaluation.planner import RESCORE
from registry.models import EvaluationBatch, EvaluationRun, Workflow
from registry.queries.comparisons import decide_against
from registry.services import example
from registry.services.batches import create_batch
from registry.services.example import load_example
from registry.services.reruns import rerun
from registry.services.verdicts import ensure_verdict
from registry.services.workflows import create_workflow, update_workflow

RECORDING = json.loads((example.FOLDER / "recording.json").read_bytes())


def test_answers_are_the_recorded_ones_and_say_so(db):
    for batch in load_example():
        recorded = RECORDING[batch.prompt_version.version]
        stale = "The example changed since its recording. Run scripts/record_example.py."
        assert batch.rubric_version == recorded["rubricVersion"], stale
        assert batch.prompt_version.prompt_text == recorded["promptText"], stale
        assert dict(batch.runs.values_list("revision__name", "answer__raw_output")) == {
            output["caseName"]: output["rawOutput"] for output in recorded["outputs"]
        }
        assert batch.provider == "MANUAL"
        assert batch.model_name == f"{recorded['modelName']} (recorded)"
        assert f"recorded from {recorded['modelName']}" in batch.workflow.description


def test_the_first_prompt_is_mostly_right_and_the_second_regresses(db):
    baseline, candidate = load_example()

    assert baseline.passed_runs >= 0.7 * baseline.total_runs
    assert candidate.passed_runs < baseline.passed_runs
    assert decide_against(baseline, candidate).verdict == "REGRESSED"


def test_it_is_found_again_after_a_user_has_worked_in_it(db):
    baseline, candidate = load_example()
    update_workflow(workflow=baseline.workflow, name="Mine now")
    rerun(RESCORE, baseline)
    create_batch(
        workflow=baseline.workflow,
        prompt_version_id=baseline.prompt_version_id,
        **baseline.settings,
    )

    assert load_example() == (baseline, candidate)
    assert Workflow.objects.get().name == "Mine now"
    assert EvaluationBatch.objects.count() == 4


def test_a_users_workflow_of_the_same_name_is_left_alone(db):
    theirs = create_workflow(name=example.NAME.upper())
    before = Workflow.objects.values().get()

    baseline, candidate = load_example()

    assert baseline.workflow.name == f"{example.NAME} 2"
    assert load_example() == (baseline, candidate)
    assert Workflow.objects.values().get(pk=theirs.pk) == before
    assert not theirs.cases.exists()


def test_a_load_that_fails_leaves_nothing(db, monkeypatch):
    def fail(**_):
        raise OSError("disk full")

    monkeypatch.setattr(example, "approve_baseline", fail)
    with pytest.raises(OSError, match="disk full"):
        load_example()

    assert not Workflow.objects.exists()
    assert not EvaluationRun.objects.exists()


def test_the_example_shows_a_newcomer_a_verdict(db):
    assert ensure_verdict(load_example()[1]).verdict == "REGRESSED"
