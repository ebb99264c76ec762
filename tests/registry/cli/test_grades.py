"""Partial credit, from a suite."""

import json
import sys
from dataclasses import replace

import pytest

from evaluation.reports.format import dump_report, load_report
from tests.registry.api.support import Api

ITEMS = [{"sku": sku, "price": price} for price, sku in enumerate("abcde", 1)]
CASES = [{"name": "one", "inputPayload": {"invoice": 1}, "reference": {"items": ITEMS}}]
RECORDS = {"type": "records", "path": "items", "valueFrom": "reference.items", "key": "sku"}
files_only = pytest.mark.files_only


def extract(call):
    """It always misses the last item, and gets a price wrong when it is told to round."""
    items = [dict(item) for item in ITEMS[:4]]
    if "Round" in call.prompt:
        items[1]["price"] = 20
    return json.dumps({"items": items})


def said(done):
    return " ".join((done.stdout + done.stderr).split())


@pytest.fixture
def invoices(project):
    project.model.answer = extract
    project.edit(cases=CASES, checks=[RECORDS | {"metric": "items"}])
    return project


@files_only
@pytest.mark.parametrize("least", [None, 0.5])
def test_a_lower_grade_fails_the_gate_and_is_blamed(invoices, least):
    invoices.edit(checks=[RECORDS | {"metric": "items", "min": least}])
    invoices.run("--no-compare")
    approved = invoices.evalreg("approve", invoices.report)
    assert ("fails in every case, so only its grade" in said(approved)) == (least is None)
    invoices.edit(promptText="Be careful. Round the prices. Be brief.")

    done = invoices.run("--blame", "--json", exits=1)

    assert "grade items (records): 0.889 -> 0.778" in said(done)
    assert 'record field expected actual sku "b" price 2 20 sku "e" (missing)' in said(done)
    assert "mean grade 0.889 -> 0.778" in said(done)
    found = json.loads(done.stdout)
    assert found["caseComparisons"][0]["grades"][0]["candidateGrade"] == 0.777777778
    (culprit,) = found["blame"]["cases"][0]["changes"]
    assert culprit["after"] == "Round the prices."
    invoices.evalreg("compare", invoices.baseline, invoices.report, exits=1)
    assert "now worse: 'one'" in said(invoices.evalreg("approve", invoices.report))


@files_only
def test_repeats_auto_keeps_the_grades_of_its_later_runs(invoices):
    invoices.edit(repeats="auto", checks=[RECORDS | {"min": 0.5}])
    invoices.approved().edit(promptText="Round the prices.")

    assert "below the baseline's lowest" in said(invoices.run(exits=1))
    invoices.evalreg("compare", invoices.baseline, invoices.report, exits=1)


@files_only
def test_a_threshold_names_a_figure_and_a_matrix_shows_grades(invoices):
    invoices.edit(thresholds=[{"metric": "items", "figure": "recall", "min": 0.8}])
    invoices.run()
    invoices.edit(promptText="Round the prices.")
    assert "recall of items at least 0.8. It is 0.7." in said(invoices.run(exits=1))

    table = invoices.evalreg(
        "matrix", "suite.yaml", *("--set", "promptText=Round."), *("--set", "promptText=Copy.")
    )
    assert "grade items" in table.stdout
    assert "within chance 0% 0.778" in said(table)


@files_only
def test_coverage_counts_a_sentence_that_only_a_grade_guards(invoices):
    def answer(call):
        return json.dumps({"items": ITEMS[: 4 if "Copy" in call.prompt else 2]})

    invoices.model.answer = answer
    invoices.edit(promptText="Copy every line. Be brief.")

    found = invoices.evalreg("coverage", "suite.yaml").stdout

    untested, guarded = found.split("GUARDED")
    assert "Be brief." in untested
    assert "Copy every line." in guarded
    assert "guards nothing" not in found


@files_only
def test_a_refresh_does_not_hide_an_applications_lower_grade(invoices):
    def app(count):
        code = f"def ask(case):\n    return {{'items': {ITEMS[:count]}}}\n"
        (invoices.folder / "app.py").write_text(code)

    app(4)
    invoices.edit(provider="PYTHON", function="app.py:ask", promptText=None, modelName=None)
    invoices.edit(python=sys.executable, checks=[RECORDS | {"min": 0.5}])
    invoices.approved()
    app(3)

    assert (
        "got worse when asked again"
        in invoices.evalreg("refresh", "suite.yaml", "--set", "repeats=2", exits=1).stdout
    )


@files_only
def test_a_baseline_from_before_grades_gets_them_from_its_answers(invoices):
    invoices.edit(checks=[{"type": "set", "path": "ids", "value": [1, 2, 3, 4]}])
    invoices.model.answer = '{"ids": [1, 2, 3]}'
    report = load_report(invoices.approved().baseline)
    cases = [replace(case, grades=()) for case in report.results.cases]
    old = replace(report, results=replace(report.results, ruleset_version="2", cases=cases))
    invoices.baseline.write_text(dump_report(old))

    invoices.run()
    invoices.model.answer = '{"ids": [1]}'
    assert "ids (set): 0.857 -> 0.4" in said(invoices.run(exits=1))
    invoices.baseline.with_suffix(".answers.jsonl").unlink()
    invoices.run(exits=3)


def test_a_functions_grade_is_gated_in_the_command_and_after_a_push(invoices):
    code = (
        "def check(items, case):\n"
        "    right = sum(item in case['reference']['items'] for item in items)\n"
        "    return {'pass': True, 'grade': right / 5 if right > 1 else float('nan')}\n"
    )
    (invoices.folder / "checks.py").write_text(code)
    check = {"type": "python", "function": "checks.py:check", "path": "items"}
    invoices.edit(python=sys.executable, checks=[check, RECORDS | {"min": 0.1}])
    invoices.approved().edit(promptText="Round the prices.")
    server = invoices.deployment.serve("--no-worker")
    invoices.deployment.start_afresh(sqlite=True)

    assert "items (checks.py:check): 0.8 -> 0.6" in said(invoices.run(exits=1))

    for report in invoices.reports:
        invoices.evalreg("push", report, EVALREG_URL=server.url)
    api = Api(url=server.url)
    path = f"/{api.get()[0]['id']}/evaluation-batches"
    *_, old, new = sorted(batch["id"] for batch in api.get(path))
    (case,) = api.get(f"{path}/compare?baselineBatchId={old}&candidateBatchId={new}")[
        "caseComparisons"
    ]
    assert "items (checks.py:check): 0.8 -> 0.6" in " ".join(case["regressionReasons"])
    invoices.model.answer = json.dumps({"items": []})
    invoices.run(exits=3)
    assert invoices.read()["cases"][0]["status"] == "ERROR"
