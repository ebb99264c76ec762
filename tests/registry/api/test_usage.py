import json

import pytest

from tests import model_server
from tests.registry.api.support import GOOD, part

PRICING = {"inputPerMillion": 2, "outputPerMillion": 10}


def test_batches_comparisons_and_reports_show_tokens_latency_and_cost(flow):
    plain, priced = flow.batch(), flow.batch(pricing=PRICING)

    usage = priced["usage"]
    assert part(usage, "inputTokens", "outputTokens", "cost") == (22, 14, 0.000184)
    latencies = sorted(run["latencyMs"] for run in flow.runs(priced))
    assert [usage["latencyP50Ms"], usage["latencyP95Ms"]] == latencies
    assert plain["usage"]["cost"] is None
    query = f"?baselineBatchId={plain['id']}&candidateBatchId={priced['id']}"
    comparison = flow.get(f"/evaluation-batches/compare{query}")
    assert part(comparison, "baselineUsage", "candidateUsage") == (plain["usage"], usage)
    assert flow.get(f"/evaluation-batches/{priced['id']}/report")["usage"] == usage


def test_what_is_unknown_is_null(flow):
    batch = flow.queue(provider="MANUAL", pricing=PRICING)
    outputs = [{"caseName": name, "rawOutput": GOOD} for name in "ab"]
    done = flow.post(f"/evaluation-batches/{batch['id']}/outputs", outputs)

    assert set(batch["usage"].values()) == set(done["usage"].values()) == {None}


def test_half_a_price_is_refused(flow):
    body = flow.settings | {"pricing": {"inputPerMillion": 1}}
    assert "outputPerMillion" in flow.refused(400, "POST", "/evaluation-batches", body)["message"]


@pytest.fixture
def unnamed(monkeypatch):
    """The replies name no model, so the one that was asked for is priced."""
    monkeypatch.setattr(model_server, "SERVED_MODEL", None)


def test_a_batch_is_held_to_its_baseline_s_cost_with_no_pricing(flow, unnamed):
    limits = [{"metric": "cost", "maxIncrease": 0.2}, {"metric": "modelCalls", "max": 4}]
    small = flow.batch(provider="OPENAI", modelName="gpt-4o-mini", repeats=2)
    large = flow.batch(provider="OPENAI", modelName="gpt-4o", thresholds=limits)

    query = f"?baselineBatchId={small['id']}&candidateBatchId={large['id']}"
    found = flow.get(f"/evaluation-batches/compare{query}")

    assert part(large["usage"], "cost", "modelCalls") == (0.000195, 2)
    assert found["verdict"] == "REGRESSED"
    rise, calls = found["thresholds"]
    assert part(rise, "baselineValue", "value", "met") == (0.00000585, 0.0000975, False)
    assert calls["met"]
    assert any("moved by a fifth" in reason for reason in found["verdictReasons"])


def test_a_hosted_judge_is_priced_beside_a_local_model(api, model, unnamed):
    flow = api.flow("Judged")
    flow.case("a", checks=[{"type": "judge", "criterion": "It is polite."}])
    model.answer = '{"status": "OK", "verdict": "yes"}'

    batch = flow.batch(judge={"provider": "ANTHROPIC", "modelName": "claude-haiku-4-5"})

    assert part(batch["usage"], "cost", "judgeCost") == (None, 0.000046)


def test_a_service_that_reports_its_steps_is_counted_and_priced(flow, model):
    step = {"model": "gpt-4o", "usage": {"input_tokens": 60, "output_tokens": 10}}
    model.answer = json.dumps({"status": "OK", "steps": [step] * 3})

    batch = flow.batch(provider="HTTP", endpoint="app")

    assert part(batch["usage"], "modelCalls", "inputTokens", "cost") == (6, 360, 0.0015)
    assert [each["model"] for each in flow.runs(batch)[0]["steps"]] == ["gpt-4o"] * 3
