import json

import pytest
import yaml

import evaluation
from evaluation.reports.answers import answers_path
from evaluation.reports.approved import replace_baseline
from evaluation.reports.format import load_report
from evaluation.suites.sources import Sources
from registry.inbox import pushes
from registry.models import EvaluationBatch
from registry.queries.comparisons import decide_against
from tests.model_server import INPUT_TOKENS, Status, Tools
from tests.pairwise_judge import JUDGE, PAIRWISE, cases, counts, fair, script
from tests.processes import Deployment
from tests.registry.api.support import part
from tests.registry.api.test_pushes import push


def pairwise_flow(api):
    """A workflow of cases with no checks, whose first batch is approved as `prod`."""
    flow = api.flow()
    for case in cases():
        flow.cases[case["name"]] = flow.create("/evaluation-cases", case | {"taskType": "chat"})
    flow.settings |= {"judge": JUDGE, "pairwise": PAIRWISE}
    flow.first = flow.batch(**prompt(flow, "Help."))
    approve(flow, flow.first)
    return flow


@pytest.fixture
def flow(api, model):
    model.answer = script()
    made = pairwise_flow(api)
    assert spent(model) == (20, 0)
    return made


def prompt(flow, text):
    version = f"v{len(flow.get('/prompt-versions')) + 1}"
    fields = {"version": version, "promptText": text, "outputFormat": "TEXT"}
    return {"promptVersionId": flow.create("/prompt-versions", fields)["id"]}


def approve(flow, batch, name="prod"):
    return flow.create("/baselines", {"name": name, "batchId": batch["id"]})


def compared(flow, batch, name="prod"):
    return flow.get(f"/baselines/{name}/compare?candidateBatchId={batch['id']}")


def outcome(found):
    return found["verdict"], *part(found["pairwise"], "wins", "losses", "ties")


def again(flow, batch, action, body=None):
    return flow.finish(flow.create(f"/evaluation-batches/{batch['id']}/{action}", body))


def spent(model):
    calls = counts(model.calls)
    model.calls.clear()
    return calls


def test_a_batch_is_judged_against_the_baseline_and_its_reports_agree(flow, model, tmp_path):
    worse = flow.batch(**prompt(flow, "Be curt."))
    assert (worse["baseline"], worse["pairwise"], spent(model)) == ("prod", PAIRWISE, (20, 44))
    assert worse["usage"]["judgeInputTokens"] == 44 * INPUT_TOKENS

    found = compared(flow, worse)
    assert outcome(found) == ("REGRESSED", 0, 12, 8)
    lost = found["caseComparisons"][0]
    assert part(lost, "pairwise", "outcome") == ("LOSS", "REGRESSED")
    assert "It says more." in lost["regressionReasons"]
    pair = f"baselineBatchId={flow.first['id']}&candidateBatchId={worse['id']}"
    assert outcome(flow.get(f"/evaluation-batches/compare?{pair}")) == outcome(found)

    for name, batch in (("old", flow.first), ("new", worse)):
        report = flow.send("GET", f"/evaluation-batches/{batch['id']}/report")
        (tmp_path / name).write_bytes(report.content)
    assert evaluation.compare(tmp_path / "old", tmp_path / "new").pairwise.record == (0, 12, 8)
    assert "12 cases lost" in json.dumps(approve(flow, worse))
    assert spent(model) == (0, 0)


def test_another_baseline_or_criterion_takes_a_rescore_that_asks_only_the_judge(flow, model):
    reworded = flow.batch(**prompt(flow, "Reword."))
    assert outcome(compared(flow, reworded)) == ("HOLDS", 0, 0, 20)
    approve(flow, flow.batch(**prompt(flow, "Be curt.")), "curt")
    assert compared(flow, reworded, "curt")["verdict"] == "NO_VERDICT"
    spent(model)

    judged = again(flow, reworded, "rescore", {"baseline": "curt"})
    assert outcome(compared(flow, judged, "curt")) == ("HOLDS", 12, 0, 8)
    assert spent(model)[0] == 0
    assert again(flow, reworded, "rescore", {"baseline": "curt"})["id"] == judged["id"]

    kinder = {"baseline": "prod", "pairwise": {"criterion": "It is kinder."}}
    assert compared(flow, again(flow, reworded, "rescore", kinder))["verdict"] == "HOLDS"
    assert spent(model) == (0, 60)


def test_a_retry_asks_only_for_the_judgements_that_are_missing(flow, model):
    model.answer = script(
        lambda call: Status(400) if "Regarding topic07" in call.prompt else fair(call)
    )
    batch = flow.batch(**prompt(flow, "Reword."))
    assert part(compared(flow, batch)["pairwise"], "verdict", "unjudged") == ("NO_VERDICT", 1)
    model.answer = script()
    spent(model)

    retried = again(flow, batch, "retry")
    assert (compared(flow, retried)["verdict"], spent(model)) == ("HOLDS", (0, 2))
    flow.refused(409, "POST", f"/evaluation-batches/{retried['id']}/retry")


def test_auto_judges_first_runs_and_a_top_up_the_rest(flow, model):
    approve(flow, again(flow, flow.first, "top-up"))
    spent(model)
    batch = flow.batch(**prompt(flow, "Be curt."), repeats="auto", baseline="prod")
    assert (outcome(compared(flow, batch)), spent(model)) == (("REGRESSED", 0, 12, 8), (20, 44))
    topped = again(flow, batch, "top-up")
    assert (outcome(compared(flow, topped)), spent(model)) == (("REGRESSED", 0, 12, 8), (80, 96))


def test_a_candidate_that_is_worse_only_beside_its_tool_calls_regresses(flow, model):
    def agent(aside):
        def reply(call):
            if call.body["messages"][-1]["role"] == "tool":
                return f"About {call.body['messages'][0]['content']}"
            return Tools([("find", {})], aside)

        return script(model=reply)

    for name in flow.cases:
        flow.edit(name, toolResults={"find": "found"})
    fields = {"version": "agent", "promptText": "Help.", "outputFormat": "TEXT"}
    version = flow.create("/prompt-versions", fields | {"tools": [{"name": "find"}]})
    model.answer = agent("One moment.")
    approve(flow, flow.batch(promptVersionId=version["id"]))
    model.answer = agent("What a poor question.")
    rude = flow.batch(promptVersionId=version["id"])
    assert outcome(compared(flow, rude)) == ("REGRESSED", 0, 20, 0)


def test_outputs_that_come_in_parts_share_one_set_of_controls(flow, model):
    batch = flow.queue(provider="MANUAL")
    outputs = [{"caseName": case["name"], "rawOutput": "No."} for case in cases()]
    for some in (outputs[:5], outputs[5:]):
        flow.finish(flow.post(f"/evaluation-batches/{batch['id']}/outputs", some))
    assert (outcome(compared(flow, batch)), spent(model)) == (("REGRESSED", 0, 20, 0), (0, 60))


@pytest.mark.parametrize(
    ("fields", "status", "named"),
    [
        ({"judge": None}, 400, "judge"),
        ({"pairwise": {}}, 400, "pairwise"),
        ({"pairwise": PAIRWISE | {"margin": 25}}, 400, "pairwise"),
        ({"pairwise": None, "baseline": "prod"}, 400, "baseline"),
        ({"baseline": "none"}, 404, "baseline"),
    ],
)
def test_faulty_settings_are_refused(flow, fields, status, named):
    assert (
        named
        in flow.refused(status, "POST", "/evaluation-batches", flow.settings | fields)["fields"]
    )


def test_a_batch_that_is_too_small_says_so_before_any_call(flow, model):
    assert flow.first["warnings"] == []
    (warning,) = flow.queue(pairwise=PAIRWISE | {"margin": 0.05}, repeats=4)["warnings"]
    assert "With 20 cases" in warning
    assert "at least 70 cases" in warning
    assert spent(model) == (0, 0)


def test_a_named_baseline_must_have_todays_cases(flow):
    flow.edit("c00", inputPayload={"q": "topic99"})
    flow.refused(409, "POST", "/evaluation-batches", flow.settings | {"baseline": "prod"})
    assert compared(flow, flow.batch(**prompt(flow, "Help.")))["verdict"] == "NO_VERDICT"


@pytest.fixture
def pushed(api, model, tmp_path, monkeypatch):
    """The events of a run that `evaluation.run` finds to hold, with its baseline."""
    for name, value in Deployment.variables_for(model).items():
        monkeypatch.setenv(name, value)
    model.answer = script()
    suite = {"name": "s", "promptText": "Help.", "outputFormat": "TEXT", "modelName": "m"}
    suite |= {"cases": cases(), "judge": JUDGE, "pairwise": PAIRWISE}
    (path := tmp_path / "suite.yaml").write_text(yaml.safe_dump(suite))
    first, baseline = evaluation.run(path).report_path, tmp_path / "baselines" / "s.json"
    replace_baseline(baseline, first, answers_path(first))
    assert evaluation.run(path, target=lambda case: "No.").pairwise.record == (0, 20, 0)
    held = evaluation.run(path, overrides={"promptText": "Reword."})
    held.assert_holds()
    spent(model)
    sources = Sources(load_report(held.report_path))
    yield json.loads(
        json.dumps([*pushes.run_events(sources), *pushes.snapshot_events(sources.baseline())])
    )
    assert spent(model) == (0, 0)


def verdict_of(sent):
    reply = push(sent)
    assert reply.status_code == 201, reply.content
    batch = EvaluationBatch.objects.get()
    return decide_against(batch.snapshot, batch).verdict


def judgements(sent):
    return [event for event in sent if event["event"] == "judgement"]


def test_a_pushed_run_has_its_verdict_with_no_call(pushed):
    assert verdict_of(pushed) == "HOLDS"


@pytest.mark.parametrize("at", [0, 30, -1])
def test_a_push_that_lacks_one_judgement_has_no_verdict(pushed, at):
    pushed.remove(judgements(pushed)[at])
    assert verdict_of(pushed) == "NO_VERDICT"


def test_pushed_judgements_do_not_stand_for_other_answers(pushed):
    next(event for event in pushed if event["event"] == "answer")["answer"]["raw_output"] = "No."
    assert verdict_of(pushed) == "NO_VERDICT"


@pytest.mark.parametrize("change", [{"winner": "C"}, {"winner": ["A"]}, {"holds": True}])
def test_a_malformed_pushed_judgement_is_refused(pushed, change):
    judgements(pushed)[0]["judgement"] |= change
    assert push(pushed).status_code == 400


@pytest.mark.parametrize("action", ["rescore", "top-up"])
def test_a_derived_batch_is_judged_against_its_parents_baseline(flow, action):
    worse = flow.batch(**prompt(flow, "Be curt."))
    approve(flow, worse, "curt")

    assert part(again(flow, worse, action), "baseline", "verdict") == ("prod", "REGRESSED")
