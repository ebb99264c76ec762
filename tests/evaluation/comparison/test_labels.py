"""Precision, recall and F1, and the metrics of answers that no check could read."""

import json

import pytest

from evaluation.comparison.metrics import HeldThreshold, label_figures, metric_rows
from evaluation.comparison.results import RunScore
from tests.evaluation.builders import ERROR, batch, folded, make_case, score_output


def results(check, *pairs):
    cases = []
    for number, (expected, answer) in enumerate(pairs):
        case = make_case(checks=[check | {"value": expected}])
        run = (
            ERROR
            if answer is None
            else RunScore.of(score_output(case, answer, output_format="TEXT"))
        )
        cases.append(folded(run, name=str(number), groups=case.groups))
    return batch(*cases)


def test_single_labels():
    pairs = [("a_x", "A x"), ("a_x", "b"), ("b", "b"), ("b", "a x"), ("b", " "), ("b", "junk")]
    (figures,) = label_figures(results({"type": "finalAnswer", "as": "text"}, *pairs).cases)

    rows = [(row.label, row.precision, row.recall, row.f1) for row in figures.rows]
    assert rows == [("a_x", 1 / 2, 1 / 2, 1 / 2), ("b", 1 / 2, 1 / 4, 1 / 3)]
    assert (figures.overall.precision, figures.overall.recall) == (2 / 5, 2 / 6)
    assert figures.macro_f1 == pytest.approx(5 / 12)
    assert {c[:2] for c in figures.confusions} == {
        ("a_x", "b"),
        ("b", "a_x"),
        ("b", None),
        ("b", "junk"),
    }


def test_several_labels_count_even_where_the_check_passes():
    pairs = [(["a"], json.dumps(["a", "b"])), (["a", "b"], json.dumps(["b", "A"]))]
    (figures,) = label_figures(results({"type": "set", "match": "includes"}, *pairs).cases)
    assert [(row.precision, row.recall) for row in figures.rows] == [(1, 1 / 2), (1 / 2, 1)]


def test_an_unreadable_answer_fails_its_metrics_and_an_outage_does_not_count():
    check = {"type": "contains", "negate": True, "metric": "polite"}
    (row,) = metric_rows(None, results(check, ("rude", "Hi"), ("rude", " "), ("rude", None)))
    assert row.candidate == (1, 2, 0)


def test_a_figure_is_never_rounded_to_the_limit_that_it_misses():
    assert HeldThreshold("passRate", min=0.9, value=0.89999).value_text == "0.89999"


@pytest.mark.parametrize(
    ("answer", "counts"), [('{"a": ["x"], "b": ["z"]}', (1, 3, 2)), (" ", (0, 3, 0))]
)
def test_every_check_of_a_metric_counts(answer, counts):
    expected = {"a": ["x"], "b": ["x", "y"]}
    checks = [{"type": "set", "path": p, "value": v, "metric": "m"} for p, v in expected.items()]
    case = make_case(checks=checks)
    run = RunScore.of(score_output(case, answer, output_format="TEXT"))
    (figures,) = label_figures([folded(run, groups=case.groups)])
    assert figures.overall[1:] == counts


def test_long_labels_that_begin_alike_are_told_apart():
    right, wrong = (f"{'shelf ' * 20}{end}" for end in ("north", "south"))
    for check, pair in (
        ({"type": "set"}, ([right], json.dumps([wrong]))),
        ({"type": "finalAnswer", "as": "text"}, (right, wrong)),
    ):
        (figures,) = label_figures(results(check, pair).cases)
        assert figures.overall.f1 == 0
