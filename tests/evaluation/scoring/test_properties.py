import json

from hypothesis import given, settings
from hypothesis import strategies as st

from evaluation.checks.matching import MatchMode, Phrase, passages
from evaluation.checks.typography import normalise
from evaluation.common.jsontext import check_storable
from evaluation.comparison.compare import compare_results
from tests.evaluation.builders import (
    ERROR,
    PASS,
    WAITING,
    batch,
    fail,
    folded,
    make_case,
    score_output,
)

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)

text = st.text(st.characters(codec="utf-8", exclude_characters="\x00"), max_size=12)
keys = st.text("abAB_1", max_size=4)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | text,
    lambda children: st.lists(children, max_size=3) | st.dictionaries(keys, children, max_size=3),
    max_leaves=6,
)
fragments = st.sampled_from(['"', "\\ud800", "\x00", "\udc00", "}", ",", "\n```", "a", '":"'])
runs = st.sampled_from([PASS, fail(), fail(50), ERROR, WAITING])


@quick
@given(
    st.dictionaries(keys, values, min_size=1, max_size=3), st.sampled_from(["%s", "```\n%s\n```"])
)
def test_the_expected_output_passes(expected, wrapper):
    raw = wrapper % json.dumps(expected, ensure_ascii=False)
    assert score_output(make_case(expectedOutput=expected), raw).passed


@quick
@given(st.lists(fragments, max_size=4).map("".join))
def test_any_answer_gets_a_result_that_can_be_stored(noise):
    case = make_case(expectedOutput={"a": "a"}, forbiddenClaims=["a"])
    scored = score_output(case, '{"a": "' + noise + '"}')
    checks = [check.as_fields(details=True) for check in scored.check_results]
    check_storable([scored.parsed_output, scored.failure_reasons, checks])
    assert scored.passed == (scored.score == 100) == (not scored.failure_reasons)


@quick
@given(text.filter(normalise), st.sampled_from(MatchMode))
def test_a_phrase_is_found_where_it_stands_alone(phrase, mode):
    assert Phrase(phrase, mode).find(passages(f"before {phrase} after"))


@quick
@given(st.lists(st.tuples(runs, runs), max_size=3))
def test_the_gate_holds_exactly_when_every_case_was_answered_and_none_is_worse(pairs):
    baseline = batch(*(folded(old, name=str(n)) for n, (old, _) in enumerate(pairs)))
    candidate = batch(*(folded(new, name=str(n)) for n, (_, new) in enumerate(pairs)))
    sound = [not {old, new} & {ERROR, WAITING} and new.score >= old.score for old, new in pairs]
    assert (compare_results(baseline, candidate).verdict == "HOLDS") == (bool(sound) and all(sound))
