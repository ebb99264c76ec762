"""How results read, from real scoring."""

import tracemalloc
from dataclasses import replace
from decimal import Decimal

import pytest

from evaluation.casefiles import cases_from_records
from evaluation.checks.judge import Judgement
from evaluation.comparison.results import CaseResult, Results
from evaluation.comparison.ruling import Policy, Ruling
from evaluation.comparison.verdict import decide
from evaluation.experiments.experiment import Experiment
from evaluation.rendering.evidence import evidence_rows
from evaluation.rendering.findings import Findings
from evaluation.rendering.junit import render_junit
from evaluation.rendering.markdown import render_markdown
from evaluation.rendering.text import render_text
from evaluation.rendering.wrapping import labelled
from evaluation.reports.recorded import RecordedRun, RecordedRuns
from evaluation.reports.report import Report
from evaluation.scoring.answer import Answer
from evaluation.scoring.result import Result
from tests.evaluation.builders import ERROR, batch, folded, questions_for, score_output

CRITERION = "The answer says that the parcel was not delivered, and apologises for the trouble."


def rows(text, **fields):
    record = {"name": "c", "inputPayload": {"q": 1}, **fields}
    case = cases_from_records([record], source="test")[0].case
    questions = questions_for(case, text, output_format="TEXT")
    verdicts = {question.key: Judgement(False, "No apology.") for question in questions}
    scored = score_output(case, text, output_format="TEXT", judgements=verdicts)
    written = RecordedRun("c", Answer(text), result=scored).as_fields()
    return [value for _, value in evidence_rows(RecordedRun.from_fields(written))]


@pytest.mark.parametrize(
    ("check", "text", "shown"),
    [
        ({"type": "equals", "value": "yes"}, "no", ['answer must equal "yes"', '"no"']),
        (
            {"type": "maxLength", "value": 2},
            "long",
            ["answer must have a length of at most 2", '"long"', "Its length is 4."],
        ),
        (
            {"type": "equals", "path": "a", "value": 1},
            '{"b": 1}',
            ["a must equal 1", '{"b": 1}', "It is missing."],
        ),
        (
            {"type": "judge", "criterion": CRITERION},
            "Gone.",
            [
                f'answer must meet "{CRITERION}"',
                '"Gone."',
                "The judge found that it does not: No apology.",
            ],
        ),
    ],
)
def test_a_failed_check_says_each_thing_once(check, text, shown):
    assert rows(text, checks=[check]) == shown


def test_a_nested_mismatch_names_its_path():
    shown = rows('{"a": {"b": [1, 3]}}', expectedOutput={"a": {"b": [1, 2]}})

    assert "a.b[1] is 3, not 2." in shown


def test_a_missing_field_shows_what_came_instead():
    shown = rows('{"b": 1}', expectedOutput={"a": 1, "c": 2})

    assert (shown[1], shown[4]) == ('{"b": 1}', "(as above)")


def test_wide_characters_stay_within_80_columns():
    lines = labelled("actual", "漢" * 100).split("\n")

    assert max(len(line) + line.count("漢") for line in lines) <= 80
    assert "".join(lines).count("漢") == 100


def report(passes):
    cases = [
        CaseResult(f"c{n:02}", "i", "c", "PASSED" if p else "FAILED", Decimal(100 * p), 1, p, 0, 0)
        for n, p in enumerate(passes)
    ]
    return Report("r", "1", Experiment(version="v"), Results("r", "1", "COMPLETED", cases))


@pytest.mark.parametrize("render", [render_text, render_markdown, render_junit])
def test_the_strict_gate_shows_statistics_once_a_result_has_moved(render):
    def said(new):
        old = report([1] * 8)
        return "".join(render(Findings(new, decide(old.results, new.results, Policy()), old)))

    assert "95% interval" in said(report([0] + [1] * 7))
    assert "95% interval" not in said(report([1] * 8))


def test_an_exploratory_run_does_not_list_every_failure():
    text = render_text(Findings(report([0] * 50), Ruling(None, "NO BASELINE: none.")))

    assert "c19" in text
    assert "c20" not in text
    assert "30 more failed cases" in text


def test_errors_that_are_left_out_are_counted():
    errored = replace(report([1]), results=batch(*(folded(ERROR, name=n) for n in "abcdefg")))
    runs = RecordedRuns(
        RecordedRun(name, Answer(error=name), result=Result("ERROR", failure_reasons=[name]))
        for name in "abcdefg"
    )

    assert "2 other errors" in render_text(Findings(errored, Ruling(None, "X: y"), runs=runs))


@pytest.mark.parametrize("render", [render_markdown, render_junit])
def test_a_file_for_ci_never_holds_every_failure_in_memory(render):
    failed = report([0] * 1000)
    result = Result("FAILED", failure_reasons=["It is wrong. " * 20])
    runs = RecordedRuns(
        RecordedRun(case.name, Answer("no " * 200), result=result) for case in failed.results.cases
    )
    findings = Findings(failed, Ruling(None, "NO BASELINE: none."), runs=runs)
    render_text(findings)  # fills the caches that every form shares

    tracemalloc.start()
    try:
        written = sum(map(len, render(findings)))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert written > 30_000
    assert peak < 700_000
