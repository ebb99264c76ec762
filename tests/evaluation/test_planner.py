"""The planner for reuse, on answers that are only in memory."""

import pytest

from evaluation.experiments.experiment import Experiment
from evaluation.planner import (
    MATRIX,
    REFRESH,
    RESCORE,
    RESUME,
    RETRY,
    TOP_UP,
    Stored,
    Wanted,
    plan_reuse,
)
from evaluation.scoring.answer import Answer
from tests.evaluation.builders import make_case

ASKING = [RESUME, RETRY, TOP_UP, REFRESH]
FAILED = Answer(None, error="The server is down.")


def experiment(**fields):
    return Experiment.from_fields(
        {"version": "v", "promptText": "Answer.", "modelName": "m", **fields}
    )


MODEL = experiment()


def case(name, question, **fields):
    return make_case(name=name, inputPayload={"q": question}, **fields)


class Answers:
    """A source. Each keyword is the name of a case, and gives its input."""

    def __init__(self, name="first", *, of=MODEL, repeats=(0,), answer=None, **cases):
        self.stored = []
        for key, question in cases.items():
            for repeat in repeats:
                asked = case(key, question)
                digest = of.request_digest(asked, of.request(asked, repeat))
                given = answer or Answer("{}")
                self.stored.append(Stored(name, key, key, repeat, digest, given, None))

    def __add__(self, other):
        self.stored += other.stored
        return self

    def cases(self):
        return dict.fromkeys(each.key for each in self.stored)

    def answers(self, cases):
        return [each for each in self.stored if each.key in cases]


def version(name):
    return Answer("{}", model_version=name)


def wanted(of=MODEL, fields=None, **questions):
    cases = {name: case(name, question, **fields or {}) for name, question in questions.items()}
    digests = {name: each.input_digest for name, each in cases.items()}
    return Wanted(of, digests, lambda keys: [item for item in cases.items() if item[0] in keys])


def plan(*arguments, **options):
    """For each run in order: where its answer is from, or else the action and the reason."""
    decisions = sorted(plan_reuse(*arguments, **options), key=lambda each: each[:2])
    return [
        f"{each.stored.source}:{each.stored.case_name}"
        if each.stored
        else f"{each.action.name} {each.why.name}"
        for each in decisions
    ]


@pytest.mark.parametrize(
    ("policy", "changed", "errored", "new"),
    [
        *((each, "ASK CHANGED", "ASK UNUSABLE", "ASK NEW_CASE") for each in [*ASKING, MATRIX]),
        (RESCORE, "REFUSE CHANGED", "first:c", "LEAVE_OUT NEW_CASE"),
    ],
)
def test_each_policy_says_what_becomes_of_a_run_with_no_answer(policy, changed, errored, new):
    stored = Answers(a=1, b=2, old=5) + Answers(c=3, answer=FAILED)
    found = plan(wanted(a=1, b=20, c=3, d=4, e=5), policy, [stored])
    assert found == ["first:a", changed, errored, new, "first:old"]


def test_another_prompt_or_setting_is_another_request():
    template = experiment(promptMode="TEMPLATE", promptText="{{absent}}")
    for other in (experiment(promptText="Hurry."), experiment(temperature=1), template):
        assert plan(wanted(other, a=1), RESUME, [Answers(a=1)]) == ["ASK CHANGED"]


def test_a_check_that_never_saw_a_redacted_answer_needs_a_new_one():
    stored = [Answers(a=1, answer=Answer("[redacted]", before_redaction={}))]
    forbids = {"checks": [{"type": "contains", "value": "sk-", "negate": True}]}
    assert plan(wanted(a=1), RESUME, stored) == ["first:a"]
    assert plan(wanted(fields=forbids, a=1), RESUME, stored) == ["ASK UNUSABLE"]


def test_an_answer_stands_only_for_its_own_repeat():
    stored, twice = [Answers(old=1, repeats=(1, 2))], MODEL.replace(repeats=2)
    assert plan(wanted(twice, a=1), TOP_UP, stored) == ["ASK MISSING", "first:old"]


def test_a_stopping_rule_keeps_every_later_repeat():
    auto = MODEL.replace(stopping_rule={"alpha": 0.05})
    sources = [Answers(a=1, repeats=(0, 1))], [Answers("later", a=1, repeats=(0, 1, 2))]
    assert plan(wanted(auto, a=1), RETRY, *sources) == ["first:a", "first:a", "later:a"]


@pytest.mark.parametrize(
    ("stored", "today", "expected"),
    [
        ("b", "ab", ["ASK NEW_CASE", "first:b"]),
        ("x", "ab", ["first:x", "ASK NEW_CASE"]),
        ("xy", "ab", ["first:x", "first:y"]),
        ("bx", "ab", ["first:x", "first:b"]),
        ("xa", "a", ["first:a"]),
    ],
)
def test_cases_with_one_input_never_share_an_answer(stored, today, expected):
    source = Answers(**dict.fromkeys(stored, 1))
    assert plan(wanted(**dict.fromkeys(today, 1)), REFRESH, [source]) == expected


@pytest.mark.parametrize("name_then", ["b", "old"])
def test_a_twin_does_not_take_a_copy_of_an_answer_from_another_source(name_then):
    copy = Answers("copy", **{name_then: 1})
    assert plan(wanted(a=1, b=1), REFRESH, [Answers(b=1)], [copy]) == ["ASK NEW_CASE", "first:b"]


def test_a_failed_call_is_not_mended_with_the_answer_of_a_twin():
    stored = Answers(a=1, answer=FAILED) + Answers(b=1)
    assert plan(wanted(a=1, b=1), RESUME, [stored]) == ["ASK UNUSABLE", "first:b"]


def test_an_earlier_source_wins_and_no_more_are_opened_than_are_needed():
    found = iter([Answers("second", a=1, b=2), unopened := Answers("third", a=1)])
    assert plan(wanted(a=1, b=2), REFRESH, [Answers(a=1)], found) == ["first:a", "second:b"]
    assert list(found) == [unopened]


def test_no_case_is_read_when_nothing_is_stored():
    unreadable = wanted(a=1)._replace(load=None)
    assert plan(unreadable, RESUME, [Answers()]) == ["ASK NEW_CASE"]


@pytest.mark.parametrize("policy", [RETRY, REFRESH, MATRIX])
def test_an_application_s_answers_are_kept_only_from_a_named_source(policy):
    app = experiment(provider="HTTP", endpoint="app")
    sources = [Answers(of=app, a=1)], [Answers("found", of=app, b=2)]
    assert plan(wanted(app, a=1, b=2), policy, *sources) == ["first:a", "ASK NEW_CASE"]


@pytest.mark.parametrize("policy", ASKING)
@pytest.mark.parametrize(
    ("today", "expected"),
    [("new", "REFUSE MOVED"), ("old", "ASK NEW_CASE"), (None, "ASK NEW_CASE")],
)
def test_no_call_adds_to_the_answers_of_other_weights(policy, today, expected):
    stored = [Answers(a=1, answer=version("old"))]
    assert plan(wanted(a=1, b=2), policy, stored, model_version=today) == ["first:a", expected]
    assert plan(wanted(a=1), policy, stored, model_version=today) == ["first:a"]
    assert plan(wanted(b=2), policy, stored, model_version=today) == ["ASK NEW_CASE"]


def test_answers_that_are_mixed_already_are_not_added_to():
    mixed = Answers(a=1, answer=version("old")) + Answers(b=2, answer=version("new"))
    assert plan(wanted(a=1, b=2, c=3), RESUME, [mixed])[-1] == "REFUSE MOVED"


def test_a_stopping_rule_may_need_a_call_although_every_case_has_an_answer():
    auto = MODEL.replace(stopping_rule={"alpha": 0.05})
    stored = [Answers(a=1, answer=version("old"))]
    found = plan(wanted(auto, a=1), RESUME, stored, model_version="new")
    assert found == ["first:a", "REFUSE MOVED"]


def test_a_later_source_adds_no_second_version():
    sources = [Answers(a=1, answer=version("old"))], [Answers("found", b=2, answer=version("new"))]
    found = plan(wanted(a=1, b=2), REFRESH, *sources, model_version="old")
    assert found == ["first:a", "ASK OTHER_VERSION"]


def test_a_matrix_asks_again_what_other_weights_answered():
    found = [Answers(a=1, answer=version("old")) + Answers(b=2, answer=version("new"))]
    decided = plan(wanted(a=1, b=2), MATRIX, (), found, model_version="new")
    assert decided == ["ASK OTHER_VERSION", "first:b"]
