import pytest

from evaluation.cases.case import FIELDS, Case, name_key, rubric_version
from evaluation.common.errors import InvalidInput
from tests.evaluation.builders import make_case

CHECKS = {
    "expectedOutput": {"status": "café", "total": {"net": 1, "tax": [1, 2]}},
    "requiredFacts": ["30 days", "refund"],
}


def test_fields_come_back_as_given_with_the_name_trimmed():
    case = make_case(name=" late parcel ", requiredFacts=["B", "a", "a"], forbiddenClaims=[])
    fields = case.all_fields()
    assert list(fields) == list(FIELDS)
    assert fields["name"] == "late parcel"
    assert fields["requiredFacts"] == ["B", "a", "a"]
    assert (fields["forbiddenClaims"], fields["scoringRules"]) == ([], None)
    assert Case.from_fields(fields) == case


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("name", None, "required"),
        ("name", " \n", "blank"),
        ("name", 7, "string"),
        ("name", "x" * 151, "150"),
        ("inputPayload", {}, "empty"),
        ("inputPayload", ["a"], "object"),
        ("inputPayload", {"a": "\x00"}, "NUL"),
        ("expectedOutput", "OK", "object"),
        ("expectedOutput", {"a": float("inf")}, "Infinity"),
        ("requiredFacts", "refund", "list of strings"),
        ("requiredFacts", ["a", 5], "Item 2 must be a string"),
        ("forbiddenClaims", ["\u3000"], "Item 1 is blank"),
        ("scoringRules", [], "object"),
        ("scoringRules", {"strict_json": True}, "Did you mean 'strictJson'?"),
        ("scoringRules", {"weights": None}, "The keys are"),
        ("scoringRules", {"strictJson": "false"}, "true or false"),
        ("scoringRules", {"matchMode": "word"}, "Did you mean 'WORD'?"),
        ("scoringRules", {"matchMode": ["WORD"]}, "one of"),
        ("scoringRules", {"criticalExpectedFields": ["status"]}, "not in expectedOutput"),
        ("scoringRules", {"criticalExpectedFields": [["status"]]}, "must be a string"),
        ("scoringRules", {"criticalForbiddenClaims": [""]}, "blank"),
        ("required_facts", ["a"], "Did you mean 'requiredFacts'?"),
    ],
)
def test_a_fault_is_reported_on_its_field(field, value, message):
    with pytest.raises(InvalidInput) as caught:
        make_case(**{field: value})
    assert list(caught.value.fields) == [field]
    assert message in caught.value.fields[field][0]


def test_every_fault_is_reported_once():
    with pytest.raises(InvalidInput) as caught:
        Case.from_fields(
            {"expectedOutput": 1, "scoringRules": {"criticalExpectedFields": ["a"], "x": 1, "y": 1}}
        )
    counts = {field: len(messages) for field, messages in caught.value.fields.items()}
    assert counts == {"name": 1, "inputPayload": 1, "expectedOutput": 1, "scoringRules": 2}


def test_a_misspelt_rule_is_not_ignored_even_without_validation():
    with pytest.raises(InvalidInput, match="criticalFacts"):
        _ = Case("a", {"a": 1}, scoring_rules={"criticalFacts": ["x"]}).checks


@pytest.mark.parametrize(
    "edit",
    [
        {"name": "another", "inputPayload": {"other": 1}},
        {"forbiddenClaims": [], "scoringRules": {}},
        {"requiredFacts": ["Refund", "30  days", "refund"]},
        {"expectedOutput": {"total": {"tax": [1.0, 2], "net": 1.0}, "status": "cafe\u0301"}},
        {"scoringRules": {"matchMode": "WORD_START", "strictJson": False}},
        {"scoringRules": {"matchMode": None, "criticalRequiredFacts": []}},
    ],
)
def test_an_edit_that_cannot_move_a_score_keeps_the_checks_digest(edit):
    assert make_case(**CHECKS | edit).checks_digest == make_case(**CHECKS).checks_digest


@pytest.mark.parametrize(
    "edit",
    [
        {"requiredFacts": ["refund"]},
        {"requiredFacts": ["refund"], "forbiddenClaims": ["30 days"]},
        {"expectedOutput": {"status": "café", "total": {"net": True, "tax": [1, 2]}}},
        {"expectedOutput": {"status": "café", "total": {"net": 1, "tax": [2, 1]}}},
        {"scoringRules": {"matchMode": "WORD"}},
        {"scoringRules": {"strictJson": True}},
        {"scoringRules": {"criticalRequiredFacts": ["refund"]}},
        {"scoringRules": {"criticalExpectedFields": ["status"]}},
    ],
)
def test_an_edit_that_can_move_a_score_changes_the_checks_digest(edit):
    assert make_case(**CHECKS | edit).checks_digest != make_case(**CHECKS).checks_digest


def test_input_key_order_counts():
    one, other = make_case(inputPayload={"a": 1, "b": 2}), make_case(inputPayload={"b": 2, "a": 1})
    assert one.input_digest != other.input_digest


def test_the_rubric_version_ignores_order_but_not_names():
    a, b = ("a", "1", "2"), ("b", "1", "2")
    assert rubric_version([a, b]) == rubric_version([b, a])
    assert rubric_version([a]) != rubric_version([b])


def test_digests_stay_as_committed_baselines_hold_them():
    case = make_case(**CHECKS, scoringRules={"criticalForbiddenClaims": ["x"], "strictJson": True})
    entry = (case.name, case.input_digest, case.checks_digest)
    assert entry == ("a case", "40ce13523e9ecdea", "69d831ee8c16aab3")
    assert rubric_version([entry]) == "206afaa6afeb1052"


def test_name_key_ignores_case_and_composition():
    assert name_key("Straße CAFÉ") == name_key("STRASSE cafe\u0301")
    assert name_key("café") != name_key("cafe")
