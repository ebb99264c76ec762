"""Recorded calls beside a report, and beside its baseline."""

import json
from dataclasses import replace
from decimal import Decimal

import pytest

from evaluation.calls.pieces import pack, unpack
from evaluation.calls.withholding import request_digest, withheld_answer, withheld_calls
from evaluation.checks.judge import Judgement
from evaluation.comparison.results import CaseResult, Results
from evaluation.engine.run import Run
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.prompt import Prompt
from evaluation.reports.answers import answers_path, load_answers
from evaluation.reports.approved import load_approved, replace_baseline
from evaluation.reports.calls import calls_path
from evaluation.reports.recorded import RecordedRun, RecordedRuns
from evaluation.reports.report import Report
from evaluation.reports.report_files import ReportFile
from providers import Dialect, ModelCall
from tests.evaluation.builders import make_case
from tests.evaluation.calls.recordings import RESULT, SYSTEM, WRITERS, calls, observed
from tests.evaluation.test_approved import states_during

every_dialect = pytest.mark.parametrize("dialect", WRITERS)


def report_of(runs):
    cases = [CaseResult(n, "i", "c", "PASSED", Decimal(100), 1, 1, 0, 0) for n in runs.case_names()]
    experiment = Experiment(version="v", provider="PYTHON", function="app.py:answer")
    digest = runs.digest(real_tools=True)
    return Report("s", "1", experiment, Results("r", "1", "COMPLETED", cases), digest)


def written(folder, *answers):
    runs = RecordedRuns(RecordedRun(f"c{n}", each, repeat=0) for n, each in enumerate(answers))
    file = ReportFile(folder, "s")
    file.write(report_of(runs), runs)
    return file.path


def approve(folder, *answers, withhold=True):
    """Returns the text of the baseline's answers and calls."""
    report, baseline = written(folder, *answers), folder / "baselines" / "s.json"
    replace_baseline(baseline, report, answers_path(report), withhold=withhold)
    return answers_path(baseline).read_text() + calls_path(baseline).read_text()


def calls_of(baseline):
    return [run.answer.model_calls for run in load_approved(baseline).answers]


@every_dialect
@pytest.mark.parametrize(
    "passed_on",
    [
        lambda record: json.dumps([record], indent=1),
        lambda record: json.dumps({"content": json.dumps(record)}),
        lambda record: json.dumps(record, ensure_ascii=False, separators=(",", ":")),
        lambda record: f"She lives at {record['buyer']['street']}.",
        str,
    ],
    ids=["indented", "in a string", "compact", "one value", "as Python prints it"],
)
def test_a_result_that_the_code_writes_into_a_later_prompt_is_withheld(dialect, passed_on):
    buyer = {"name": "Zoë Ash", "pin": 90210, "street": "12 Elm Street, Springfield"}
    record, own = {"shop": "Spoke & Chain of Leeds", "buyer": buyer}, "Spoke & Chain of Leeds."
    made = calls(dialect, system=own, result=json.dumps(record))
    made += calls(dialect, system=own, question=f"Check this. {passed_on(record)}")[:1]

    kept = withheld_calls(made)

    text = json.dumps([call.request for call in kept])
    assert not [private for private in ("Ash", "90210", "Elm") if private in text]
    assert own in json.dumps(kept[-1].request)
    assert "Check this." in text
    assert withheld_calls(kept) == kept
    assert [*map(request_digest, kept)] == [*map(request_digest, made)]


def test_data_that_looks_like_a_reference_comes_back_as_it_was():
    call = ModelCall(Dialect.CHAT, {"metadata": {"$piece": "x", "a": "b" * 300}}, {"tools": []})
    assert unpack(*pack([call])) == (call,)


def test_a_killed_run_keeps_the_calls_of_its_whole_answers(tmp_path):
    file, report = (
        ReportFile(tmp_path, "s"),
        replace(report_of(RecordedRuns()), answers_digest=None),
    )
    file.write(report, RecordedRuns())
    for tag in (1, 2):
        file.append([RecordedRun(f"c{tag}", observed(tag=tag), repeat=0)])
    file.close()
    text = calls_path(file.path).read_text()
    calls_path(file.path).write_text(text[:-30])

    kept = RecordedRuns(load_answers(report, file.path))

    assert text.count(SYSTEM) == 1
    assert [run.answer.model_calls for run in kept] == [calls(tag=1), ()]


@every_dialect
def test_a_baseline_holds_each_long_text_once_and_no_tool_s_result(tmp_path, dialect):
    pasted = observed(dialect, question=f"Sum this up: {RESULT}")
    text = approve(tmp_path, observed(dialect), pasted)

    assert (text.count(SYSTEM), text.count("Finds an order. " * 15)) == (1, 1)
    assert "Lovelace" not in text
    kept, _ = calls_of(tmp_path / "baselines" / "s.json")
    assert withheld_calls(kept) == kept == withheld_calls(calls(dialect))
    assert [*map(request_digest, kept)] == [*map(request_digest, calls(dialect))]
    assert "Lovelace" in approve(tmp_path, observed(dialect), pasted, withhold=False)


@every_dialect
def test_only_a_real_change_gives_a_diff(tmp_path, dialect):
    first = approve(tmp_path, observed(dialect))

    assert approve(tmp_path, observed(dialect, tag=2)) == first
    assert approve(tmp_path, observed(dialect, result="Lost")) != first
    changed = approve(tmp_path, observed(dialect, system="Be rude."))
    assert "Be rude." in changed
    assert SYSTEM not in changed


def test_an_edited_call_is_no_recording(tmp_path):
    approve(tmp_path, observed(), observed(question="And 8?"))
    file = calls_path(baseline := tmp_path / "baselines" / "s.json")
    file.write_text("<<<<<<< ours\n" + file.read_text().replace("And 8?", "And 9?"))

    assert calls_of(baseline) == [withheld_calls(calls()), ()]


def test_a_kill_leaves_each_baseline_with_its_own_calls(tmp_path, monkeypatch):
    approve(tmp_path, observed())
    baseline, new = tmp_path / "baselines" / "s.json", observed(system="New.", result="Lost")
    report = written(tmp_path, new)

    states = states_during(
        monkeypatch,
        baseline,
        lambda: replace_baseline(baseline, report, answers_path(report), withhold=True),
    )

    found = [calls_of(killed) for killed in states]
    before, after = [withheld_calls(calls())], [withheld_calls(new.model_calls)]
    assert (found[0], found[-1]) == (before, after)
    assert all(each in (before, after) for each in found)


def test_a_judge_is_never_asked_about_withheld_results():
    case = make_case(checks=[{"type": "judge", "criterion": "True.", "show": "transcript"}])
    how, whole = (Prompt(output_format="TEXT"), "PYTHON"), observed()
    (question,) = Run(None, case, answer=whole).open_questions(*how)
    judged = {question.key: Judgement(True)}
    kept = Run(None, case, answer=withheld_answer(whole))

    assert RESULT in question.prompt
    assert replace(kept, judgements=judged).score(*how).status == "PASSED"
    assert (kept.open_questions(*how), kept.score(*how).status) == ([], "ERROR")
    assert Run(None, case, 0, observed(result="Lost"), None, judged).open_questions(*how)
