"""A simulated user on the worker, through the API and the admin."""

import json

from evaluation.engine.engine import EngineOptions
from evaluation.reports.format import load_report
from evaluation.reports.recorded import RecordedRuns
from evaluation.reports.report_files import ReportFile
from evaluation.suites.plan import plan_suite
from evaluation.suites.running import SuiteRun
from evaluation.suites.sources import Sources
from evaluation.suites.suite import load_suite
from registry.admin.shared.pages import url
from registry.inbox import pushes
from registry.models import EvaluationBatch
from registry.queries.batch_results import latest_results
from tests.model_server import INPUT_TOKENS
from tests.registry.admin.conftest import login, root  # noqa: F401
from tests.registry.admin.support import text_of
from tests.registry.api.test_pushes import push
from tests.simulated_user import CASE, GOAL, LINES, REPLIES, TOOLS, USER_MODEL, WITH_TOOLS, script

CALLS = {1: "find", 2: "cancel"}


def test_a_conversation_is_gated_shown_and_refreshed(api, model, root):  # noqa: F811
    flow = api.flow()
    body = {"version": "v2", "promptMode": "NONE", "systemPrompt": "Help."}
    flow.settings["promptVersionId"] = flow.create("/prompt-versions", body)["id"]
    case = flow.create("/evaluation-cases", WITH_TOOLS | {"taskType": "chat", "tools": TOOLS})
    assert (case["user"], case["tools"]) == (WITH_TOOLS["user"], TOOLS)
    assert "userModel" in str(flow.refused(400, "POST", "/evaluation-batches", flow.settings))
    user = USER_MODEL | {"runConfig": {"apiKey": "hunter2-hunter2"}}
    model.answer = script(calls=CALLS)
    old = flow.batch(userModel=user)
    leak = "<xss onload=a> 7731?"
    model.answer = script(replies=(REPLIES[0], leak, REPLIES[2]), calls=CALLS)
    new = flow.batch(userModel=user)

    assert "hunter2" not in str(old)
    assert (old["passedRuns"], new["failedRuns"]) == (1, 1)
    usage = old["usage"]
    assert (usage["modelCalls"], usage["userCost"]) == (5, 4 * INPUT_TOKENS)
    pair = f"baselineBatchId={old['id']}&candidateBatchId={new['id']}"
    assert flow.get(f"/evaluation-batches/compare?{pair}")["outcome"] == "REGRESSED"
    (run,) = flow.runs(new)
    page = root.get(url("registry_evaluationrun_change", run["id"]), SERVER_NAME="localhost")
    assert b"<xss" not in page.content
    shown = text_of(page)
    places = [shown.index(text) for text in (LINES[0], REPLIES[0], LINES[1], LINES[2])]
    assert places == sorted(places)
    assert GOAL in shown

    other, before = {"userModel": USER_MODEL | {"temperature": 1}}, len(model.calls)
    flow.refused(409, "POST", f"/evaluation-batches/{old['id']}/rescore", other)
    flow.post(f"/evaluation-batches/{old['id']}/refresh", {})
    refreshed = flow.finish(flow.create(f"/evaluation-batches/{old['id']}/refresh", other))
    assert len(model.calls) - before == 9
    assert refreshed["rubricVersion"] != old["rubricVersion"]


def test_a_pushed_conversation_is_stored_whole(api, model, settings, tmp_path):
    model.answer = script()
    user = USER_MODEL | {"runConfig": {"apiKey": "hunter2-hunter2"}}
    suite = {"name": "chat", "modelName": "m", "userModel": user, "cases": [CASE]}
    (path := tmp_path / "suite.json").write_text(json.dumps(suite))
    plan = plan_suite(load_suite(path), tool_version="1")
    options = EngineOptions(settings.EVALREG_ENVIRONMENT)
    finished = SuiteRun(plan, RecordedRuns(), ReportFile(tmp_path, "chat"), options).run()
    sent = list(pushes.run_events(Sources(load_report(finished.path))))

    assert push(sent).status_code == 201
    batch, results = EvaluationBatch.objects.get(), finished.report.results
    assert "hunter2" not in str(sent)
    assert latest_results(batch).entries == results.entries
    assert batch.known_usage == results.usage
    assert batch.runs.get().answer.value == next(iter(finished.runs)).answer
