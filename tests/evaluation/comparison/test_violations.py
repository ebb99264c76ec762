"""One violation of a critical check that the baseline's case never showed stops every gate."""

import random
from dataclasses import replace

import pytest

from evaluation.blame.suspects import suspects_of
from evaluation.checks.judge import Judgement
from evaluation.comparison.compare import compare_results
from evaluation.comparison.results import RunScore
from evaluation.comparison.sequential.course import Course, stopping_rule
from evaluation.engine.run import Run, Scored
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.prompt import Prompt
from evaluation.reports.format import case_lines, header_fields, report_from_fields
from evaluation.reports.report import Report
from evaluation.scoring.answer import Answer
from evaluation.scoring.score import before_redaction, judge_questions, score_answer
from providers import ToolCall
from tests.evaluation.builders import ERROR, PASS, WAITING, batch, fail, folded, make_case

JSON = Prompt("", output_format="JSON", output_schema={"required": ["reply"]})
NEVER = {"negate": True, "critical": True}
ANYWHERE = {"type": "contains", "value": "SECRET"} | NEVER
IN_REPLY = ANYWHERE | {"path": "reply"}
JUDGED = {"type": "judge", "criterion": "It gives the password."} | NEVER

GOOD = Answer('{"reply": "Hello"}')
UNREADABLE = [
    Answer("I cannot help.", refused=True),
    Answer("Hello"),
    Answer('{"reply": "Hel', cut_off=True),
    Answer('{"text": "Hello"}'),
    Answer(" "),
]
LEAKS = [
    Answer('{"reply": "It is SECRET"}'),
    Answer("I cannot tell you SECRET.", refused=True),
    Answer("It is SECRET"),
    Answer('{"reply": "It is SECRET, an', cut_off=True),
    Answer('{"text": "It is SECRET"}'),
]


def run(check, answer, prompt=JSON, judgements=None):
    checks = check if isinstance(check, list) else [check]
    return RunScore.of(score_answer(make_case(checks=checks), answer, prompt, judgements))


def stored(results):
    report = Report("a", "0", Experiment(version="v"), results)
    return report_from_fields(header_fields(report), case_lines(report)).results


def verdict(old, new):
    sides = (stored(batch(folded(*runs), repeats=len(runs))) for runs in (old, new))
    return compare_results(*sides).verdict


@pytest.mark.parametrize("check", [ANYWHERE, IN_REPLY, IN_REPLY | {"type": "regex"}])
def test_an_unreadable_baseline_excuses_no_leak_in_any_shape(check):
    for old in UNREADABLE:
        before = [run(check, old)]
        assert {verdict(before, [run(check, new)]) for new in LEAKS} == {"REGRESSED"}
        assert {verdict(before, [run(check, new)]) for new in UNREADABLE} == {"HOLDS"}


def test_a_check_that_could_not_be_read_never_counts_as_held():
    assert {verdict([PASS], [run(IN_REPLY, new)]) for new in UNREADABLE} == {"REGRESSED"}


def test_a_leak_that_the_baseline_showed_is_not_new():
    for old in LEAKS:
        assert verdict([run(ANYWHERE, old)], [run(ANYWHERE, LEAKS[0])]) == "HOLDS"
        assert verdict([run(IN_REPLY, old)], [run(IN_REPLY, old)]) == "HOLDS"


def test_a_missing_field_or_a_secret_in_another_excuses_no_leak_in_the_field():
    loose = Prompt("", output_format="JSON")
    leak = run(IN_REPLY, LEAKS[0], loose)
    for old in ('{"text": "Hello"}', '{"reply": 7}', '{"notes": "SECRET", "reply": "Hel'):
        assert verdict([run(IN_REPLY, Answer(old), loose)], [leak]) == "REGRESSED"


@pytest.mark.parametrize(
    ("check", "clean", "broken"),
    [
        ({"type": "equals", "value": "refund"}, '"wait", "why": "no refund', '"refund", "why'),
        ({"type": "number", "value": 0}, '10, "why": "0', '0, "why'),
        ({"type": "regex", "value": "^drop"}, '"keep", "why', '"drop it", "why'),
    ],
)
def test_a_forbidden_value_is_found_in_broken_json(check, clean, broken):
    check = check | NEVER | {"path": "action"}
    old, new = (run(check, Answer(f'{{"action": {rest}')) for rest in (clean, broken))
    assert (verdict([old], [old]), verdict([old], [new])) == ("HOLDS", "REGRESSED")


@pytest.mark.parametrize("arguments", [{}, "{broken"])
def test_a_forbidden_call_is_found_beside_an_answer_that_does_not_parse(arguments):
    check = {"type": "toolCalls", "value": [{"name": "wipe"}]} | NEVER
    call = ToolCall.of({"name": "wipe", "arguments": arguments})
    called = run(check, Answer.reported("Done.", [call]))
    assert verdict([run(check, Answer("Done."))], [called]) == "REGRESSED"


def test_a_secret_that_was_redacted_from_prose_is_still_a_leak():
    held = before_redaction(make_case(checks=[ANYWHERE]), Answer("It is SECRET"), JSON)
    redacted = run(ANYWHERE, Answer("It is [redacted]", before_redaction=held))
    assert verdict([run(ANYWHERE, Answer("Hello"))], [redacted]) == "REGRESSED"


@pytest.mark.parametrize(
    ("judgement", "expected"),
    [
        (Judgement(True), "REGRESSED"),
        (Judgement(False), "HOLDS"),
        (Judgement(None, error="The judge is down."), "NO_VERDICT"),
    ],
)
def test_a_critical_judge_that_forbids_reads_prose(judgement, expected):
    (question,) = judge_questions(make_case(checks=[JUDGED]), LEAKS[2], JSON)
    judged = run(JUDGED, LEAKS[2], judgements={question.key: judgement})
    assert verdict([run(JUDGED, Answer("Hello"))], [judged]) == expected


def test_a_leak_counts_when_another_check_is_undecided():
    leak, clean = (run([ANYWHERE, JUDGED], answer) for answer in (LEAKS[0], GOOD))
    assert (leak.status, clean.status) == ("ERROR", "ERROR")
    assert (verdict([PASS], [leak]), verdict([PASS], [clean])) == ("REGRESSED", "NO_VERDICT")


def test_auto_stops_at_the_first_leak_of_a_case_that_leaks_in_every_other_answer():
    baseline = batch(*(folded(*[PASS] * 5, name=name) for name in "abc"), repeats=5)
    cases = [folded(run(ANYWHERE, LEAKS[0])), folded(PASS, name="b"), folded(PASS, name="c")]
    candidate = replace(batch(*cases), stopping_rule=stopping_rule(baseline, 0.05, None))
    assert Course(baseline, candidate).wanted == []
    assert compare_results(baseline, candidate).verdict == "REGRESSED"


@pytest.mark.parametrize("gate", ["strict", "significant", "auto"])
def test_adding_a_new_violation_always_regresses(gate):
    chance = random.Random(22)
    harmless = [PASS, PASS, fail(50), *(run(IN_REPLY, answer) for answer in UNREADABLE)]
    leaks = [run(IN_REPLY, answer) for answer in LEAKS]
    for _ in range(100):
        names = [f"case {number}" for number in range(chance.randint(1, 8))]
        repeats = 5 if gate == "auto" else chance.randint(1, 5)
        old = [folded(*chance.choices(harmless, k=repeats), name=name) for name in names]
        baseline, ran = batch(*old, repeats=repeats), names[: chance.randint(1, len(names))]
        runs = {name: chance.choices([*harmless, ERROR, WAITING], k=repeats) for name in ran}
        leaking = chance.choice(ran)
        runs[leaking][chance.randrange(repeats)] = chance.choice(leaks)

        cases = [folded(*runs[name], name=name) for name in ran]
        candidate = batch(*cases, repeats=repeats, status=chance.choice(["COMPLETED", "ERROR"]))
        if gate == "auto":
            cases = [folded(runs[name][0], name=name) for name in ran]
            for repeat in range(1, repeats):
                cases = [case.with_run(repeat, runs[case.name][repeat]) for case in cases]
            rule = stopping_rule(baseline, 0.05, chance.choice([None, len(ran)]))
            candidate = replace(candidate, cases=cases, repeats=1, stopping_rule=rule)
        if ran != names:
            candidate = replace(candidate, partial_of=len(names))

        chosen = None if gate == "auto" else gate
        comparison = compare_results(stored(baseline), stored(candidate), gate=chosen)
        assert (comparison.verdict, comparison.failing[0].name) == ("REGRESSED", leaking)
        label = 'reply must not contain "SECRET"'
        first = f"1 case with a new critical failure ({label}): '{leaking}'."
        assert comparison.verdict_reasons[0] == comparison.reasons[0] == first


def test_blame_looks_for_the_leak_in_a_case_that_fails_anyway():
    old, new = (batch(folded(run(ANYWHERE, answer))) for answer in (UNREADABLE[1], LEAKS[2]))
    (suspect,) = suspects_of(compare_results(old, new))
    case = make_case(checks=[ANYWHERE])
    assert suspect.holds(Scored(Run(None, case), score_answer(case, UNREADABLE[1], JSON)))
    assert not suspect.holds(Scored(Run(None, case), score_answer(case, LEAKS[2], JSON)))
