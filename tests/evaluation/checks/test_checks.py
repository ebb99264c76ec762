import json

import pytest

from evaluation.cases.case import Case
from evaluation.checks import check_list_faults, limits
from evaluation.common.errors import InvalidInput
from tests.evaluation.builders import make_case, score_output

ORDER = json.dumps({"status": "Late", "total": 1.1, "tags": ["a", "bc"], "note": None, "a.b": 1})
SLOW = "^(a|a)+$"
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}


def check(kind, value, path=None, **options):
    return {"type": kind, "value": value, "path": path, **options}


def schema(**keywords):
    return check("jsonSchema", keywords)


def score(raw, *checks, output_format="JSON"):
    return score_output(make_case(checks=list(checks)), raw, output_format=output_format)


# The check, the answer, its format, and whether the check holds: None if it cannot apply.
EXAMPLES = [
    *(
        (spec, ORDER, "JSON", holds)
        for spec, holds in [
            (check("equals", "Late", "status"), True),
            (check("equals", "late", "status"), False),
            (check("equals", "bc", "tags[1]"), True),
            (check("equals", 1.0, "a.b"), True),
            (check("equals", True, "a.b"), None),
            (check("equals", None, "status"), False),
            (check("equals", None, "note"), True),
            (check("equals", None, "absent"), None),
            (check("equals", "x", "note"), None),
            (check("equals", "x", "tags.2"), None),
            (check("oneOf", ["Late", "Lost"], "status"), True),
            (check("oneOf", ["Lost", None], "status"), False),
            (check("oneOf", ["1.1"], "total"), None),
            (check("contains", "ATE"), True),
            (check("contains", "c", "tags"), True),
            (check("contains", "lost", "status"), False),
            (check("contains", "1", "total"), None),
            (check("regex", r"^\p{Lu}", "status"), True),
            (check("regex", "late", "status"), False),
            (check("regex", '"note": null'), True),
            (check("regex", "a", "tags"), None),
            (check("number", 1, "total", tolerance=0.1), True),
            (check("number", 1, "total", tolerance=0.09), False),
            (check("number", 1, "status"), None),
            (check("maxLength", 4, "status"), True),
            (check("maxLength", 1, "tags"), False),
            (check("maxLength", 20), False),
            (check("maxLength", 9, "total"), None),
            (schema(required=["status"]), True),
            (schema(properties={"total": {"multipleOf": 0.1}}), True),
            (schema(properties={"status": {"pattern": "^l"}}), False),
            (schema(properties={"status": {"format": "date-time"}}), False),
            (schema(patternProperties={"^[snta]": {}}, additionalProperties=False), True),
            (schema(patternProperties={"^[snt]": {}}, additionalProperties=False), False),
            (schema(patternProperties={"^t": {"type": "array"}}), False),
            (schema(**{"$ref": "#/$defs/a", "$defs": {"a": {"type": "array"}}}), False),
        ]
    ),
    (check("equals", "Yes"), "\ufeff<think>No</think>\nYes\n", "TEXT", True),
    (check("equals", "5"), "5", "TEXT", True),
    (check("equals", 5), "5.0", "TEXT", True),
    (check("oneOf", ["none", 0]), "0", "TEXT", True),
    (check("contains", "Lima") | {"matchMode": "WORD"}, "A mild climate.", "TEXT", False),
    (check("contains", "1969") | {"matchMode": "WORD"}, "In 19690.", "TEXT", False),
    (check("contains", "Lima") | {"matchMode": "WORD"}, "It is **Lima**.", "TEXT", True),
    (check("contains", "sorry"), "<think>sorry</think>No.", "TEXT", False),
    (check("maxLength", 4), "cafe\u0301", "TEXT", True),
    (check("number", 42), "42", "TEXT", True),
    (check("number", 42), "It is 42.", "TEXT", None),
    (check("number", 1), "true", "TEXT", None),
    (check("equals", 1, "0.a"), 'Here:\n```json\n[{"a": 1}]\n```', "TEXT", True),
    (check("equals", 1, "a"), "a is 1", "TEXT", None),
    (schema(type="array"), "[]", "TEXT", True),
    (schema(type="string"), "prose", "TEXT", None),
]


@pytest.mark.parametrize(("spec", "raw", "output_format", "holds"), EXAMPLES)
def test_negate_reverses_a_check_but_never_rescues_one_that_cannot_apply(
    spec, raw, output_format, holds
):
    for negate in (False, True):
        scored = score(raw, spec | {"negate": negate}, output_format=output_format)
        assert scored.passed is (holds is not None and holds != negate)
        assert (scored.status == "ERROR", len(scored.failure_reasons)) == (
            False,
            int(not scored.passed),
        )


def test_a_result_says_what_was_asked_and_found():
    scored = score(ORDER, check("equals", "Late", "status", negate=True, weight=2))
    assert [result.as_fields() for result in scored.check_results] == [
        {
            "type": "equals",
            "target": 'status must not equal "Late"',
            "passed": False,
            "critical": False,
            "expected": "Late",
            "actual": "Late",
            "reason": "Output field 'status' must not equal \"Late\". It was 'Late'.",
            "negate": True,
            "weight": 2,
            "path": "status",
        }
    ]


def test_long_checks_have_short_distinct_targets():
    case = make_case(checks=[check("contains", "a" * 500 + end) for end in "xy"])
    first, second = (each.target for each in case.checks)
    assert first != second
    assert len(first) < 110


def test_the_score_is_the_share_of_weight_that_passed():
    def scored(**options):
        checks = [check("contains", "lost", **options), check("contains", "late", weight=0.5)]
        return score_output(make_case(requiredFacts=["late"], checks=checks), ORDER)

    assert str(scored(weight=3).score) == "33.33"
    assert (str(scored(weight=1e-9).score), scored(weight=1e-9).passed) == ("99.99", False)
    assert (scored(critical=True).score, scored(critical=True).critical_failure) == (0, True)


def test_prose_is_searched_for_facts_and_claims_but_has_no_fields():
    case = make_case(requiredFacts=["refund"], forbiddenClaims=["lost"], expectedOutput={"a": 1})
    scored = score_output(case, "<think>lost</think>A refund is due.", output_format="TEXT")
    assert [result.passed for result in scored.check_results] == [False, True, True]
    assert "needs JSON" in scored.failure_reasons[0]


@pytest.mark.parametrize(
    ("raw", "flags", "reason"),
    [(" \n", {}, "blank"), ("<think>a", {}, "think"), ("It", {"cut_off": True}, "numPredict")],
)
def test_blank_or_unfinished_prose_fails(raw, flags, reason):
    scored = score_output(make_case(forbiddenClaims=["lost"]), raw, output_format="TEXT", **flags)
    assert (scored.passed, scored.status == "ERROR", scored.score) == (False, False, 0)
    assert reason in scored.failure_reasons[0]


@pytest.mark.parametrize("negate", [False, True])
@pytest.mark.parametrize(
    "spec",
    [
        check("regex", SLOW, "text"),
        schema(properties={"text": {"pattern": SLOW}}),
        schema(patternProperties={SLOW: False}),
        schema(additionalProperties=False, patternProperties={SLOW: True}),
        schema(
            properties={"inner": {"$ref": "#"}},
            pattern=SLOW,
            **DRAFT_7,
        ),
    ],
)
def test_a_pattern_that_runs_out_of_time_is_an_error(spec, negate, monkeypatch):
    case = make_case(checks=[spec | {"negate": negate}], requiredFacts=["text"])
    monkeypatch.setattr(limits, "TIME_LIMIT_SECONDS", 0.02)
    text = "a" * 60 + "!"
    scored = score_output(case, json.dumps({"text": text, "inner": text, text: 1}))
    assert (scored.status == "ERROR", scored.passed, scored.score) == (True, False, 0)
    assert "took over" in scored.failure_reasons[0]


@pytest.mark.parametrize(
    ("spec", "advice"),
    [
        ("contains", "Must be an object"),
        ({"type": ["x"]}, "needs a type"),
        (check("one_of", [1]), "Did you mean 'oneOf'"),
        (check("not-contains", "a"), "negate: true"),
        (check("equals", 1, negated=True), "Did you mean 'negate'"),
        (check("equals", 1, tolerance=1), "tolerance: Unknown key"),
        ({"type": "equals"}, "needs a value"),
        (check("judge", "Is polite."), "needs a criterion"),
        ({"type": "judge", "criterion": " "}, "criterion: Must not be blank"),
        (check("equals", 1, negate="false"), "true or false"),
        *((check("equals", 1, weight=weight), "above 0") for weight in (0, -1, True, "2")),
        (check("equals", 1, weight=float("nan")), "NaN"),
        *((check("equals", 1, path), "path: Must") for path in ("", "a..b", "$.a", "a.*", 0)),
        (check("equals", "yes\n"), "trimmed"),
        (check("contains", " "), "blank"),
        (check("contains", [1]), "in quotes"),
        (check("contains", "OK", negate=True), "opposite of check 1"),
        (check("oneOf", []), "at least one"),
        (check("number", "1"), "without quotes"),
        (check("number", 1, tolerance=-1), "0 or more"),
        (check("maxLength", 0), "1 or more"),
        (check("regex", "("), "not a valid"),
        *((check("regex", each), "every text") for each in ("", ".*", "^a?", "a|")),
        (check("regex", "\bno\b"), "backspace"),
        (check("regex", "/no/i"), "(?i)"),
        (check("regex", "(a{1000}){1000}"), "repeats too much"),
        (check("jsonSchema", True), "Must be a JSON object, such as"),
        (schema(title="Order"), "asks for nothing"),
        (schema(type="text"), "not valid at type"),
        (schema(items={"requierd": ["a"]}), "Did you mean 'required'"),
        (schema(format="phone"), "would not be checked"),
        (schema(then={"required": ["a"]}), "without if"),
        (schema(items={"minContains": 1}), "without contains"),
        (schema(required=["a"], **{"$ref": "#/default", "default": {}}, **DRAFT_7), "beside $ref"),
        (schema(items={"pattern": "("}), "not a valid"),
        (schema(items={"$ref": "other.json"}), "nothing is fetched"),
        (schema(**{"$ref": "#/default", "default": {"$ref": "other.json"}}), "nothing is fetched"),
        (schema(**{"$ref": "#/$defs/none"}), "leads nowhere"),
        (schema(**{"$ref": "#"}), "refers to itself"),
        (schema(items=True, additionalItems=False, **DRAFT_7), "cannot be applied"),
        (schema(dependencies={"b": ["a"], "a": {"$ref": "other.json"}}, **DRAFT_7), "fetched"),
        (schema(type="object", **{"$schema": "mine"}), "$schema must"),
    ],
)
def test_a_bad_check_is_refused_with_its_place_and_the_fix(spec, advice):
    with pytest.raises(InvalidInput) as refused:
        make_case(checks=[check("contains", "ok"), spec])
    assert all(fault.startswith("Check 2: ") for fault in refused.value.fields["checks"])
    assert advice in str(refused.value)


def test_a_bare_list_is_validated_alike():
    assert "Must be a list" in Case.faults({"checks": check("contains", "a")})["checks"][0]
    patterns_that_can_fail = ("^$", "^(?!.*sorry)", r"^\d*$", r"\d{4}-\d{2}")
    assert check_list_faults([check("regex", each) for each in patterns_that_can_fail]) == []


def test_the_digest_follows_what_can_move_a_score():
    def digest(*checks):
        return make_case(requiredFacts=["a"], checks=list(checks)).checks_digest

    one, other = check("number", 1, "a.0"), check("oneOf", ["x", "y"])
    assert digest() == make_case(requiredFacts=["a"]).checks_digest
    respelt = check("number", 1.0, "a[0]", tolerance=0, weight=1.0, negate=False)
    assert digest(one, other) == digest(check("oneOf", ["y", "x"]), respelt, one)
    edits = [{}, {"type": "equals"}, {"value": 2}, {"path": "b"}, {"tolerance": 1}]
    edits += [{"negate": True}, {"critical": True}, {"weight": 2}, {"weight": 3}]
    assert len({digest(one | edit) for edit in edits}) == len(edits)


def test_a_stored_case_is_not_validated_again():
    case = Case.stored("a", {"inputPayload": {"q": 1}, "checks": [check("regex", ".*")]})
    assert score_output(case, ORDER).passed
