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
