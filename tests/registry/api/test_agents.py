"""Conversations, tools, references and thresholds, through the API and the admin."""

import json

from registry.admin.shared.pages import url
from tests.model_server import INPUT_TOKENS, OUTPUT_TOKENS, SERVED_MODEL, Tools
from tests.registry.admin.conftest import login, root  # noqa: F401
from tests.registry.admin.support import text_of
from tests.registry.api.support import part

MARKUP = "<xss onload=a>"
TOOLS = [{"name": "find", "description": MARKUP}, {"type": "function", "function": {"name": "pay"}}]
CALLS = {"type": "toolCalls", "valueFrom": "reference.calls", "metric": "tools"}
LABEL = {"type": "finalAnswer", "as": "text", "value": "late"}


def agent(*names, answer="late"):
    """Calls each tool in turn, and then answers."""

    def reply(call):
        step = sum(message["role"] == "tool" for message in call.body["messages"])
        return Tools([(names[step], {"note": MARKUP})]) if names[step:] else answer

    return reply


def test_an_agent_is_gated_and_its_turns_are_shown(api, model, root):  # noqa: F811
    flow = api.flow()
    body = {"version": "v2", "promptMode": "NONE", "systemPrompt": "Help.", "tools": TOOLS}
    flow.settings["promptVersionId"] = flow.create("/prompt-versions", body)["id"]
    case = flow.create(
        "/evaluation-cases",
        {
            "name": "a",
            "taskType": "agent",
            "messages": [{"role": "user", "content": MARKUP}],
            "toolResults": {"find": MARKUP, "pay": {}},
            "reference": {"calls": ["find", "find"]},
            "checks": [CALLS, LABEL],
            "tags": [MARKUP],
            "notes": MARKUP,
        },
    )
    limits = [{"metric": "tools", "min": 1}]
    model.answer = agent("find", "find")
    old = flow.batch(thresholds=limits)
    model.answer = agent("find", "pay", answer=MARKUP)
    new = flow.batch(thresholds=limits)

    assert [m["content"] for m in model.calls[0].body["messages"]] == ["Help.", MARKUP]
    (run,) = flow.runs(new)
    assert [turn["role"] for turn in run["transcript"]] == ["assistant", "tool"] * 2
    steps = [part(step, "model", "inputTokens", "toolCallCount") for step in run["steps"]]
    assert steps == [(SERVED_MODEL, INPUT_TOKENS, calls) for calls in (1, 1, 0)]
    shown = text_of(
        root.get(url("registry_evaluationrun_change", run["id"]), SERVER_NAME="localhost")
    )
    assert f"Step 3 {SERVED_MODEL}" in shown
    assert shown.count(f"{INPUT_TOKENS} tokens in, {OUTPUT_TOKENS} out") == 3
    pair = {"baselineBatchId": old["id"], "candidateBatchId": new["id"]}
    compared = flow.get(
        "/evaluation-batches/compare?" + "&".join(f"{k}={v}" for k, v in pair.items())
    )
    assert [(m["baseline"]["rate"], m["candidate"]["rate"]) for m in compared["metrics"]] == [
        (1, 0)
    ] * 2
    assert [
        each["f1"] for side in ("baseline", "candidate") for each in compared[f"{side}Labels"]
    ] == [1, 0]
    assert part(compared["thresholds"][0], "value", "met") == (0, False)
    assert flow.create(f"/evaluation-batches/{old['id']}/rescore")["passedRuns"] == 1

    pages = {
        url("compare_case", case["id"], **pair): "Called pay",
        url("registry_evaluationrun_change", run["id"]): "Called pay",
        url("compare", **pair): "Metric tools 100% 0%",
        url("registry_evaluationbatch_change", new["id"]): "tools at least 1 0",
        url("registry_evaluationcase_change", case["id"]): "reference.calls",
    }
    for address, words in pages.items():
        page = root.get(address, SERVER_NAME="localhost")
        assert words in text_of(page), address
        assert MARKUP not in page.content.decode(), address
    for address in list(pages)[:2]:
        marked = (
            root.get(address, SERVER_NAME="localhost")
            .content.decode()
            .split('title="A call that differs"')
        )
        assert marked[-1].partition("<b>")[2].startswith("pay")


def test_a_threshold_fails_a_comparison_in_which_nothing_got_worse(flow, model):
    model.answer = '{"status": "NO"}'
    old, new = flow.batch(), flow.batch(thresholds=[{"metric": "averageScore", "min": 50}])
    query = f"baselineBatchId={old['id']}&candidateBatchId={new['id']}"
    compared = flow.get(f"/evaluation-batches/compare?{query}")
    assert part(compared, "outcome", "verdict") == ("UNCHANGED", "REGRESSED")
    misspelt = flow.settings | {"thresholds": [{"metric": "passrate", "min": 1}]}
    assert "thresholds" in flow.refused(400, "POST", "/evaluation-batches", misspelt)["fields"]


def test_an_application_needs_no_prompt_and_no_model_name(flow, model):
    body = {"provider": "HTTP", "endpoint": "app"}
    batch = flow.finish(flow.create("/evaluation-batches", body))
    assert part(batch, "modelName", "passedRuns") == ("app", 2)
    assert flow.create("/evaluation-batches", body)["promptVersionId"] == batch["promptVersionId"]


def test_outputs_can_be_calls(api):
    flow = api.flow()
    flow.case("a", expectedOutput=None, checks=[CALLS], reference={"calls": ["find"]})
    batch = flow.queue(provider="MANUAL")
    outputs = [{"caseName": "a", "toolCalls": [{"name": "find"}]}]
    assert flow.post(f"/evaluation-batches/{batch['id']}/outputs", outputs)["passedRuns"] == 1
    assert json.loads(flow.runs(batch)[0]["rawOutput"])["toolCalls"][0]["name"] == "find"


def test_calls_that_are_not_reported_give_no_verdict(api, model, root):  # noqa: F811
    flow = api.flow()
    never = {"type": "toolCalls", "value": ["pay"], "negate": True}
    flow.case("a", expectedOutput=None, checks=[never])

    def batch(reply):
        model.answer = json.dumps(reply)
        body = {"provider": "HTTP", "endpoint": "app"}
        return flow.finish(flow.create("/evaluation-batches", body))["id"]

    old = batch({"role": "assistant", "content": "Hello"})
    paid = {"output": [{"type": "function_call", "name": "pay", "arguments": "{}"}]}
    for reply, verdict in ((paid, "REGRESSED"), ({"did": ["pay"]}, "NO_VERDICT")):
        pair = {"baselineBatchId": old, "candidateBatchId": batch(reply)}
        query = "&".join(f"{key}={value}" for key, value in pair.items())
        assert flow.get(f"/evaluation-batches/compare?{query}")["verdict"] == verdict
    page = root.get(url("compare", **pair), SERVER_NAME="localhost")
    assert "Give every reply its calls" in text_of(page)
