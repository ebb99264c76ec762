import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from evaluation.checks import check_list_faults, record_fields
from evaluation.checks.pairing import best_pairs, by_agreement
from evaluation.checks.python import read_outcome
from evaluation.checks.result import is_check_result
from evaluation.common.values import canonical
from tests.evaluation.builders import make_case, score_output

PEN, INK = {"sku": "pen", "price": 2}, {"sku": "ink", "price": 9.5}


def scored(expected, answer, kind="records", **options):
    case = make_case(checks=[{"type": kind, "path": "items", "value": expected, **options}])
    return score_output(case, json.dumps({"items": answer}))


def checked(expected, answer, **options):
    (result,) = scored(expected, answer, **options).check_results
    assert is_check_result(result.as_fields())
    return result


def kinds(result):
    return [(each["kind"], each.get("field")) for each in result.differences or ()]


VALUES = st.sampled_from([None, True, False, 0, 1, 1.5, "1", "", "a", "A", [], [1], {"a": 1}])
RECORD = st.fixed_dictionaries({"id": VALUES}, optional=dict.fromkeys("abc", VALUES))
LISTS = st.lists(RECORD, max_size=6)
KEYS = st.sampled_from([None, "id"])
seeded = settings(derandomize=True, max_examples=150, deadline=None)


@seeded
@given(LISTS, KEYS, st.randoms(use_true_random=False))
def test_any_reordering_gets_exactly_1(records, key, chance):
    answer = [dict(chance.sample(list(r.items()), len(r))) for r in records]
    chance.shuffle(answer)
    result = checked(records, answer, key=key)
    assert (result.grade, result.passed, result.differences) == (1, True, None)


@seeded
@given(LISTS, KEYS, st.data())
def test_any_change_gets_less(records, key, data):
    answer = [dict(record) for record in records]
    at = data.draw(st.integers(0, max(len(answer) - 1, 0)))
    change = data.draw(st.sampled_from(["add", "repeat", "drop", "set", "unset"]))
    if change == "add" or not answer:
        answer.append(data.draw(RECORD | VALUES | st.just({})))
    elif change == "repeat":
        answer.append(answer[at])
    elif change == "drop":
        del answer[at]
    elif change == "unset":
        del answer[at][data.draw(st.sampled_from(sorted(answer[at])))]
    else:
        name = data.draw(st.sampled_from(["id", "a", "new"]))
        old = canonical(answer[at][name]) if name in answer[at] else None
        answer[at][name] = data.draw(VALUES.filter(lambda value: canonical(value) != old))
    result = checked(records, data.draw(st.permutations(answer)), key=key)
    assert 0 <= result.grade < 1
    assert not result.passed
    assert result.differences


@seeded
@given(LISTS, LISTS, KEYS, st.data())
def test_no_figure_depends_on_the_order_of_either_list(records, answer, key, data):
    first = checked(records, answer, key=key)
    second = checked(*(data.draw(st.permutations(each)) for each in (records, answer)), key=key)
    assert (first.grade, first.fields) == (second.grade, second.fields)
    assert (first.grade == 1) == (sorted(map(canonical, records)) == sorted(map(canonical, answer)))


def test_the_pairing_is_as_good_as_scipys():
    chance = random.Random(1)
    for _ in range(600):
        rows, columns, fields = (chance.randint(1, most) for most in (12, 12, 6))
        share = chance.random()
        sets = [
            [sum((chance.random() < share) << c for c in range(columns)) for _ in range(fields)]
            for _ in range(rows)
        ]
        weights = [[sum(s >> c & 1 for s in row) for c in range(columns)] for row in sets]
        pairs = best_pairs([by_agreement((1 << columns) - 1, row) for row in sets], columns)
        best = zip(*linear_sum_assignment(weights, maximize=True), strict=True)
        assert len(set(pairs.values())) == len(pairs)
        assert all(weights[r][c] for r, c in pairs.items())
        assert sum(weights[r][c] for r, c in pairs.items()) == sum(weights[r][c] for r, c in best)


def test_nine_of_ten_is_graded_and_min_decides():
    records = [{"n": n} for n in range(10)]
    answer = [*records[:9], {"n": 99}]
    assert (checked(records, answer).grade, checked(records, answer).passed) == (0.9, False)
    assert checked(records, answer, min=0.9).passed
    assert not checked(records, answer, min=0.91).passed
    assert not checked(records, answer, min=0.9, negate=True).passed


def test_each_kind_of_difference_is_listed_and_counted():
    cap = {"sku": "cap", "price": 1}
    answer = [{"sku": "ink", "price": 9, "tax": 0}, {"sku": "pen"}, {"sku": "pen"}, {"sku": "x"}]
    result = checked([PEN, INK, cap], answer, key="sku")
    assert kinds(result) == [
        *(("missing", "price"), ("wrong", "price"), ("extra", "tax")),
        *(("missing", None), ("repeated", None), ("extra", None)),
    ]
    wrong = {"record": 'sku "ink"', "field": "price", "expected": "9.5", "actual": "9"}
    assert result.differences[1] == {"kind": "wrong", **wrong}
    assert result.fields == {
        "(other fields)": {"right": 0, "expected": 0, "given": 1},
        "price": {"right": 0, "expected": 3, "given": 1},
        "sku": {"right": 2, "expected": 3, "given": 4},
    }
    assert result.grade == 2 * 2 / 12


def test_a_key_forbids_the_pair_that_the_best_match_would_make():
    answer = [{"sku": "pan", "price": 2}]
    assert (checked([PEN], answer).grade, checked([PEN], answer, key="sku").grade) == (0.5, 0)


@pytest.mark.parametrize(
    ("expected", "given"), [({"v": 1}, {"v": "1"}), ({"v": 1}, {"v": True}), ({"v": None}, {})]
)
@pytest.mark.parametrize("fields", [None, {"v": {"tolerance": 0.5}}])
def test_values_of_different_types_differ(expected, given, fields):
    assert checked([expected | {"id": 1}], [given | {"id": 1}], fields=fields).grade < 1


def test_an_empty_or_unreadable_answer_gets_nothing():
    assert (checked([PEN], []).grade, checked([], [PEN]).grade, checked([], []).grade) == (0, 0, 1)
    result = checked([PEN], "pen", min=0.1)
    assert (result.passed, result.fields["sku"]) == (False, {"right": 0, "expected": 1, "given": 0})
    assert not checked([PEN], "pen", negate=True).passed


def test_a_field_has_its_own_check():
    fields = {"price": {"tolerance": 0.1}, "due": {"type": "date", "order": "DMY"}}
    fields |= {"name": {"type": "contains"}, "note": "ignore"}
    expected = [{"price": 1, "due": "2026-04-03", "name": "pen", "note": "a"}]
    right = {"price": 1.1, "due": "03/04/2026", "name": "Blue PEN"}
    assert checked(expected, [right], fields=fields, key="due").passed
    for name, value in {"price": 1.11, "due": "04/03/2026", "name": 7}.items():
        assert kinds(checked(expected, [right | {name: value}], fields=fields)) == [("wrong", name)]


def test_a_tolerance_is_shared_out_so_that_most_records_agree():
    expected, answer = [{"v": 1}, {"v": 2}], [{"v": 2}, {"v": 3}]
    assert checked(expected, answer, fields={"v": {"tolerance": 1}}).passed


def test_a_date_that_may_be_right_is_undecided():
    options = {"fields": {"due": {"type": "date"}}, "min": 0.1}
    assert scored([{"due": "2026-04-03"}], [{"due": "03/04/2026"}], **options).status == "ERROR"
    assert scored([{"due": "2026-05-05"}], [{"due": "03/04/2026"}], **options).status == "FAILED"


def test_too_many_slow_comparisons_ask_for_a_key(monkeypatch):
    monkeypatch.setattr(record_fields, "MOST_TRIES", 20)
    records = [{"id": n, "name": f"n{n}"} for n in range(10)]
    fields = {"name": {"type": "contains"}}
    assert "Give the check a key" in scored(records, records, fields=fields).failure_reasons[0]
    assert scored(records, records, fields=fields, key="id").passed


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"value": [PEN, 7]}, "Record 2 must be an object"),
        ({"key": "skus"}, "lacks the key 'skus'. Did you mean"),
        ({"fields": {"sku": "ignore", "price": "ignore"}}, "a field to compare"),
        ({"fields": {"sku": "ignore"}, "key": "sku"}, "cannot identify"),
        ({"fields": {"sku": {"type": "judge"}}}, "sku: Write ignore, or a check"),
        ({"fields": {"sku": {"type": "equals", "negate": True}}}, "takes no negate"),
        ({"fields": {"price": {"type": "number", "tolerence": 1}}}, "Did you mean"),
        ({"fields": {"sku": {"tolerance": 1}}}, "Record 1, sku: Must be a number"),
        ({"min": 0}, "above 0"),
        ({"min": 90}, "at most 1"),
    ],
)
def test_a_bad_check_is_refused(options, fault):
    assert fault in " ".join(check_list_faults([{"type": "records", "value": [PEN], **options}]))


def test_only_what_can_change_a_result_changes_the_digest():
    def digest(value=(PEN, INK), **options):
        return make_case(checks=[{"type": "records", "value": [*value], **options}]).checks_digest

    assert digest() == digest([INK, PEN]) == digest(min=1)
    others = digest(min=0.5), digest(key="sku"), digest(fields={"price": {"tolerance": 1}})
    assert len({digest(), digest([PEN]), digest([PEN, PEN]), *others}) == 6


@pytest.mark.parametrize(
    ("match", "answer", "grade"),
    [
        *(("exact", ["a", "x", "y"], 0.4), ("exact", [], 0), ("exact", ["b", "a", "a"], 1)),
        *(("includes", ["a", "x", "y"], 0.5), ("within", ["a", "x", "y", "z"], 0.25)),
        ("within", [], 1),
    ],
)
def test_a_set_is_graded_on_what_it_asks_for(match, answer, grade):
    result = checked(["a", "b"], answer, kind="set", match=match)
    assert (result.grade, result.passed) == (grade, grade == 1)
    assert checked(["a", "b"], answer, kind="set", match=match, min=0.4).passed == (grade >= 0.4)


def test_a_functions_pass_decides_unless_there_is_a_min():
    def holds(returned, least=None):
        return read_outcome("f", returned, least).holds

    assert holds({"pass": True, "grade": 0.2}) is True
    assert holds({"pass": False, "grade": 1}) is False
    assert holds({"pass": True, "grade": 0.2}, 0.5) is False
    assert holds({"grade": 0.5, "reason": "half"}, 0.5) is True
    assert holds(False, 0.5) is False
    assert holds({"grade": 1}) is holds({"pass": "yes", "grade": 1}, 0.5) is None


@pytest.mark.parametrize("grade", [float("nan"), float("inf"), -0.1, 70, True, "0.7", None])
def test_a_grade_that_is_no_number_from_0_to_1_decides_nothing(grade):
    outcome = read_outcome("f", {"pass": True, "grade": grade})
    assert outcome.holds is None
    assert "A grade is a number from 0 to 1" in outcome.error
