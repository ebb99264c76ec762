"""`--replay` for a model. test_replay_inside.py has it for an application."""

import json

import evaluation
from tests.registry.cli.project import BAD, CASES, GOOD, obey

REPLAYED = "Replayed 3 of 3 model calls from the baseline. Those cannot show drift"
YES = '{"verdict": "yes", "reason": "It is."}'


def said(done):
    return " ".join(done.stdout.split())


def test_an_unchanged_suite_needs_no_provider_and_says_so_everywhere(project, model):
    checks = [{"type": "judge", "criterion": "It is polite."}]
    project.edit(
        provider="OPENAI", judge={"provider": "ANTHROPIC", "modelName": "j"}, checks=checks
    )
    model.answer = lambda call: YES if call.body["model"] == "j" else GOOD
    project.approved()
    model.close()

    flags = "--json", "--junit", "j.xml", "--markdown", "m.md"
    done = project.run("--replay", *flags, OPENAI_API_KEY="", ANTHROPIC_API_KEY="")

    found = json.loads(done.stdout)
    assert (found["verdict"], found["replayed"]) == ("HOLDS", {"calls": 3, "outOf": 3})
    assert "Replayed 3 judgements of the judge." in found["verdictReasons"]
    old, new = found["baselineUsage"], found["candidateUsage"]
    assert (new["inputTokens"], new["latencyP95Ms"]) == (old["inputTokens"], None)
    for text in (done.stderr, *((project.folder / name).read_text() for name in flags[2::2])):
        assert REPLAYED in " ".join(text.split())
    assert REPLAYED in said(project.evalreg("compare", project.baseline, project.report))
    assert REPLAYED in said(project.run("--resume", project.report))


def test_a_changed_prompt_is_live_and_only_a_new_answer_is_judged(project, model):
    project.edit(judge={"modelName": "j"}, checks=[{"type": "judge", "criterion": "It is polite."}])
    model.answer = lambda call: YES if call.body["model"] == "j" else obey(call)
    project.approved().edit(promptText="Be careless.")

    done = project.run("--replay", exits=1)

    assert [call.body["model"] for call in done.calls] == ["m", "m", "m", "j"]
    assert "3 runs went live because the prompt or a setting differs" in said(done)
    assert "No model call was replayed." in done.stdout
    assert "replayed" not in project.read()


def test_only_new_cases_and_repeats_are_asked(project):
    project.approved().edit(cases=[*CASES, CASES[0] | {"name": "twin"}], repeats=2)

    done = project.run("--replay", "--allow-new-cases")

    assert len(done.calls) == 5
    assert "Replayed 3 of 8 model calls" in said(done)


def test_a_latency_threshold_is_never_met_by_replay(project):
    project.edit(thresholds=[{"metric": "latencyP95Ms", "max": 60_000}])
    project.approved()

    done = project.run("--replay", "--set", "repeats=2", exits=3)

    assert "run without replay: evalreg run suite.yaml --set repeats=2" in said(done)
    assert "--replay" not in done.stdout


def test_the_cost_gate_compares_a_replayed_answer_with_itself(project, model, monkeypatch):
    project.edit(thresholds=[{"metric": "inputTokens", "maxIncrease": 0.1}])
    project.approved()
    monkeypatch.setattr("tests.model_server.INPUT_TOKENS", 2)
    project.approved()  # The answers are the same, so their lines keep the first run's tokens.

    project.run("--replay")
    project.evalreg("compare", project.baseline, project.report)


def test_other_weights_are_asked_afresh(project, model):
    model.models = {"m:latest": "one"}
    project.approved()
    assert not project.run("--replay").calls
    model.models, model.answer = {"m:latest": "two"}, BAD

    assert "the model's weights are not the baseline's" in said(project.run("--replay", exits=1))


def test_asking_again_is_live(project, model):
    project.edit(repeats="auto", cases=CASES[:1], concurrency=1)
    answers = iter([BAD, GOOD, GOOD, GOOD, GOOD])
    model.answer = lambda call: next(answers, BAD)
    project.approved()

    done = project.run("--replay", "--json", exits=3)

    assert (json.loads(done.stdout)["replayed"], len(done.calls)) == ({"calls": 1, "outOf": 5}, 4)


def test_replay_hides_no_regression_of_a_resumed_run(project, model):
    project.approved()
    model.answer = BAD
    project.run(exits=1)

    done = project.run("--replay", "--resume", project.report, exits=1)

    assert "Kept 3 of 3 answers" in done.stdout


def test_approving_a_replayed_run_warns_and_changes_no_answer(project):
    answers = project.approved().baseline.with_suffix(".answers.jsonl")
    before = answers.read_bytes()
    project.run("--replay")

    done = project.evalreg("approve", project.report)

    assert "3 of its 3 model calls came from the old baseline" in done.stderr
    assert answers.read_bytes() == before


def test_it_says_when_there_is_nothing_to_replay(project):
    assert "because there is no baseline" in said(project.run("--replay"))
    project.evalreg("approve", project.report, "--no-answers")
    assert "approved without its answers" in said(project.run("--replay"))
    assert "neither" in project.run("--replay", "--no-compare", exits=2).stderr


def test_a_test_can_replay(project, model):
    project.approved()
    model.close()

    found = evaluation.run(project.folder / "suite.yaml", replay=True)

    assert found
    assert any(REPLAYED in reason for reason in found.verdict_reasons)
