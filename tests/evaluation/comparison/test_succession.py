"""Following a case through edits."""

import random
from dataclasses import replace

import pytest

from evaluation.comparison.results import RunScore
from evaluation.comparison.succession import broken_cases, marked_cases, marks_of, name_worse
from tests.evaluation.builders import ERROR, PASS, batch, fail, folded, make_case, score_output


@pytest.mark.parametrize(
    ("of_model", "edit", "old_answer", "asked", "broke"),
    [
        (True, {}, [PASS], [fail()] * 4, True),
        (True, {}, [PASS], [PASS, *[fail()] * 3], False),
        (False, {}, [PASS], [PASS, *[fail()] * 3], True),
        (True, {}, [PASS], [ERROR], False),
        (True, {"name": "b", "checks_digest": "more"}, [PASS], [fail()], True),
        (True, {"checks_digest": "more"}, [fail()], [fail()], False),
        (True, {"checks_digest": "more"}, [ERROR], [fail()], True),
        (True, {"checks_digest": "more"}, [], [fail()], True),
        (True, {"input_digest": "edited"}, [PASS], [fail()], False),
        (False, {"input_digest": "edited"}, [PASS], [fail()], True),
        (False, {"input_digest": "edited", "name": "b"}, [PASS], [fail()], True),
        (False, {"input_digest": "edited", "name": "b"}, [fail()], [fail()], False),
    ],
)
def test_which_cases_broke(of_model, edit, old_answer, asked, broke):
    new = folded(*asked, **edit)

    broken = broken_cases(
        [folded(PASS)],
        [new],
        of_model=of_model,
        asked=lambda _: asked,
        score_old_answers=lambda pairs: [old_answer] * len(pairs),
    )

    assert broken == ([new.name] if broke else [])


def topped_up(*trials, of_model=False):
    """The cases that broke beyond chance. Each string is a case's trials, the old one first."""
    runs = {str(n): [PASS if t == "+" else fail() for t in each] for n, each in enumerate(trials)}
    return broken_cases(
        [folded(each[0], name=name, input_digest=name) for name, each in runs.items()],
        [folded(*each, name=name, input_digest=name) for name, each in runs.items()],
        of_model=of_model,
        asked=lambda case: runs[case.name][1:],
        score_old_answers=lambda pairs: [runs[old.name][:1] for old, _ in pairs],
        beyond_chance=True,
    )


def test_a_flaky_case_is_not_broken_unless_many_fell_together():
    assert topped_up("++-+-", "+++++") == []
    assert topped_up("+----", "++-+-") == ["0"]
    assert len(topped_up(*["++-+-"] * 20)) == 20


@pytest.mark.parametrize("of_model", [True, False])
def test_chance_seldom_breaks_a_suite_of_flaky_cases(of_model):
    chance = random.Random(1)
    suites = (["".join(chance.choices("+-", k=5)) for _ in range(30)] for _ in range(60))
    assert sum(bool(topped_up(*suite, of_model=of_model)) for suite in suites) <= 3


def test_a_failing_case_that_replaces_none_is_not_worse():
    added = folded(fail(), name="b", input_digest="other")
    assert name_worse([batch(folded(PASS))], batch(folded(PASS), added)) == []
    assert "perhaps worse" in name_worse([batch(folded(PASS))], batch(added))[0]


@pytest.mark.parametrize(
    ("today", "stands"),
    [
        (folded(PASS, name="renamed"), True),
        (folded(fail()), False),
        (folded(PASS, checks_digest="other"), False),
    ],
)
def test_a_mark_ends_when_the_checks_change_or_the_worse_result_is_approved(today, stands):
    then = batch(folded(PASS))
    marked = marked_cases(batch(today), batch(today), marks_of(then, then.cases))
    assert list(marked) == ([today.name] if stands else [])


def test_a_critical_failure_that_an_old_report_only_counted_is_not_called_worse():
    leaks = score_output(
        make_case(scoringRules={"criticalForbiddenClaims": ["key"]}), '{"a": "key"}'
    )
    new = folded(RunScore.of(leaks))
    counted_only = replace(new, checks=None, violations=())

    assert name_worse([batch(counted_only)], batch(new)) == []
    assert name_worse([batch(replace(counted_only, critical_failures=0))], batch(new))
