import threading

import pytest

from registry.services import runs
from tests.model_server import INPUT_TOKENS, OUTPUT_TOKENS, CutOff, Raw, Status
from tests.registry.api.support import BAD, GOOD, by_case, ids, part


def test_a_new_run_is_pending(flow, model):
    run = flow.run(temperature=0.2, modelVersion="q4")
    assert part(run, "status", "provider", "temperature") == ("PENDING", "OLLAMA", 0.2)
    empty = ("passed", "score", "confidence", "rawOutput", "parsedOutput", "batchId", "startedAt")
    assert set(part(run, *empty)) == {None}
    assert part(run, "failureReasons", "checkResults") == ([], [])
    assert flow.get(f"/evaluation-runs/{run['id']}") == run
    assert model.calls == []


@pytest.mark.parametrize(
    ("provider", "endpoint", "path"),
    [
        ("OLLAMA", None, "/api/chat"),
        ("OPENAI", None, "/v1/responses"),
        ("ANTHROPIC", None, "/v1/messages"),
        ("OPENAI_COMPATIBLE", "gateway", "/v1/chat/completions"),
        ("HTTP", "app", "/app"),
    ],
)
def test_each_provider_is_executed(flow, model, provider, endpoint, path):
    run = flow.execute(flow.run(provider=provider, endpoint=endpoint))
    assert part(run, "status", "passed", "score", "rawOutput") == ("PASSED", True, 100, GOOD)
    assert [call.path for call in model.calls] == [path]


def test_an_execution_keeps_its_evidence(flow, model):
    flow.edit("a", requiredFacts=["wrong", "refund"], forbiddenClaims=["x"], expectedOutput=None)
    model.answer, model.models = BAD, {"test-model:latest": "abc123"}
    run = flow.execute(flow.run(temperature=0, runConfig={"numPredict": 9}))

    assert part(run, "status", "passed", "score") == ("FAILED", False, 66.67)
    assert part(run, "parsedOutput", "modelVersion") == ({"status": "WRONG"}, "abc123")
    assert part(run, "inputTokens", "outputTokens") == (INPUT_TOKENS, OUTPUT_TOKENS)
    assert [check["passed"] for check in run["checkResults"]] == [True, False, True]
    assert "refund" in run["failureReasons"][0]
    assert run["latencyMs"] >= 0
    assert run["startedAt"] < run["completedAt"]
    assert run["renderedPrompt"] == model.calls[0].prompt
    assert model.calls[0].body["options"] == {"temperature": 0, "num_predict": 9}


@pytest.mark.parametrize("answer", ["", CutOff('{"status": "O'), "\x00\ud800", '{"a": "\\u0000"}'])
def test_a_broken_answer_is_kept_and_fails(flow, model, answer):
    model.answer = answer
    run = flow.execute(flow.run())
    assert part(run, "status", "score") == ("FAILED", 0)
    assert run["rawOutput"] is not None


def test_a_provider_failure_is_a_stored_error(flow, model):
    model.answer = Status(404, "model not found")
    run = flow.execute(flow.run())
    assert part(run, "status", "passed", "score", "rawOutput") == ("ERROR", False, 0, None)
    assert "ollama pull" in run["failureReasons"][0]


def test_a_reply_over_the_limit_is_an_error_that_names_it(flow, model):
    model.answer = Raw(b" " * 11 * 2**20)
    assert "10 MB" in flow.execute(flow.run())["failureReasons"][0]


def test_executing_again_keeps_the_old_results_newest_first(flow, model):
    run = flow.run()
    history = f"/evaluation-runs/{run['id']}/history"
    model.answer = BAD
    flow.execute(run)
    assert flow.get(history) == []
    model.answer = Status(400)
    assert flow.execute(run)["rawOutput"] is None
    model.answer = GOOD
    assert part(flow.execute(run), "status", "failureReasons") == ("PASSED", [])
    replaced = [part(result, "status", "rawOutput") for result in flow.get(history)]
    assert replaced == [("ERROR", None), ("FAILED", BAD)]


def test_some_runs_cannot_be_executed(flow, model):
    reviewed = flow.review(flow.run(), passed=True, score=90, rawOutput=GOOD)
    in_batch = flow.runs(flow.batch())[0]
    model.calls.clear()
    manual = flow.run(provider="MANUAL")
    for run, cause in ((manual, "MANUAL"), (in_batch, "batch"), (reviewed, "reviewer")):
        error = flow.refused(409, "POST", f"/evaluation-runs/{run['id']}/execute")
        assert cause in error["message"]
    assert model.calls == []


def test_executions_beyond_the_server_s_room_are_turned_away(flow, monkeypatch):
    room = threading.BoundedSemaphore(1)
    monkeypatch.setattr(runs, "_executions", room)
    run = flow.execute(flow.run())
    assert room.acquire(blocking=False)
    flow.refused(429, "POST", f"/evaluation-runs/{run['id']}/execute")


def test_runs_are_filtered_and_listed_newest_first(flow, model):
    model.answer = by_case(b=BAD)
    batch = flow.batch()
    a, b = flow.runs(batch)
    other = flow.create("/prompt-versions", {"version": "v2", "promptText": "x"})
    single = flow.run(promptVersionId=other["id"])
    for query, expected in [
        ("", [single, b, a]),
        ("status=FAILED", [b]),
        (f"evaluationCaseId={a['evaluationCaseId']}", [single, a]),
        (f"promptVersionId={other['id']}", [single]),
        (f"batchId={batch['id']}&status=PASSED", [a]),
    ]:
        assert ids(flow.get(f"/evaluation-runs?{query}")) == ids(expected)
    assert "status" in flow.refused(400, "GET", "/evaluation-runs?status=passed")["fields"]
