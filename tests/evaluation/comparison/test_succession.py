"""Following a case through edits."""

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
