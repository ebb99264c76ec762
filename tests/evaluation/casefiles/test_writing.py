import csv
import io

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluation.casefiles import FORMATS, CaseEntry, CaseFileError, write_cases
from evaluation.cases.case import Case

from .support import identities, read

HOSTILE = [
    *("=1+1", " =1", "+1", "-a", "@a", "'=a", "'", '"', "\ta", "a\r\nb\r", "a\n", " a ", "", " "),
    *("\x1b[0m", "\x85", "\u2028", "\ufeffa", "\uffff", "_x000D_", "_x005F_", "x005F_", "😀"),
    *("007", "1e3", "NO", "null", "~", "<<", "[a]", "#N/A", "a:number", "a.b", "name", "sep=;"),
    "a\nname;enabled;taskType;input.a;input.b;input.c;input.d;input.e\n",
]


def entry(name="a", task_type=None, enabled=None, **fields):
    return CaseEntry(Case.from_fields({"name": name, **fields}), task_type, enabled)


def assert_round_trips(entries, file_format):
    back = read(write_cases(entries, file_format=file_format), f"export.{file_format}")
    assert identities(back) == identities(entries)
    for after, before in zip(back, entries, strict=True):
        assert (after.task_type, after.enabled) == (before.task_type, before.enabled)
        for field, value in before.case.all_fields().items():
            assert (after.case.all_fields()[field] or None) == (value or None)


def csv_rows(entries):
    text = write_cases(entries, file_format="csv").decode("utf-8-sig")
    return list(csv.reader(io.StringIO(text)))


@pytest.mark.parametrize("file_format", FORMATS)
def test_hostile_text_round_trips_everywhere_it_can_appear(file_format):
    for text in HOSTILE:
        label = text.strip() or "a"
        first = entry(
            label,
            label,
            inputPayload={"q": text},
            expectedOutput={"a": text},
            requiredFacts=[f"{text}a"],
        )
        assert_round_trips([first], file_format)
        assert_round_trips([entry(inputPayload={text: "a"})], file_format)


characters = st.characters(codec="utf-8", exclude_characters="\0")
texts = st.sampled_from(HOSTILE) | st.text(characters, max_size=8)
labels = texts.map(lambda text: f"{text}a".strip())
keys = st.sampled_from(["a", "b", "A"]) | texts
values = st.recursive(
    texts | st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=2),
    max_leaves=3,
)
entries = st.builds(
    entry,
    name=labels,
    task_type=st.none() | labels,
    enabled=st.none() | st.booleans(),
    inputPayload=st.dictionaries(keys, values, min_size=1, max_size=3),
    expectedOutput=st.dictionaries(st.sampled_from(["a", "b", "c d"]), values),
    forbiddenClaims=st.lists(labels, max_size=2),
    scoringRules=st.fixed_dictionaries(
        {},
        optional={
            "strictJson": st.booleans(),
            "criticalRequiredFacts": st.lists(labels, max_size=2),
        },
    ),
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(entries, min_size=1, max_size=3, unique_by=lambda e: e.case.name.casefold()))
def test_any_cases_round_trip(cases):
    for file_format in FORMATS:
        assert_round_trips(cases, file_format)


def test_ordinary_cases_get_friendly_columns():
    cases = [
        entry("a", inputPayload={"q": "Hi"}, expectedOutput={"n": 2}, requiredFacts=["x", "y"]),
        entry("b", "triage", False, inputPayload={"id": "007", "q": "Bye"}),
    ]
    assert csv_rows(cases) == [
        [
            "name",
            "taskType",
            "enabled",
            "input.id",
            "input.q",
            "expected.n:number",
            "requiredFacts",
        ],
        ["a", "", "", "", "Hi", "2", "x\ny"],
        ["b", "triage", "false", "007", "Bye", "", ""],
    ]


def test_one_case_with_its_keys_in_another_order_leaves_the_columns_plain():
    orders = {"a": "yx", "b": "xy", "c": "xy"}
    cases = [entry(name, inputPayload=dict.fromkeys(keys, "1")) for name, keys in orders.items()]
    assert csv_rows(cases) == [
        ["name", "input.x", "input.y", "keyOrder"],
        ["a", "1", "1", "input.y\ninput.x"],
        ["b", "1", "1", ""],
        ["c", "1", "1", ""],
    ]
    assert_round_trips(cases, "csv")


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "\r=1"])
def test_no_cell_is_a_formula(text):
    cases = [entry(text, text.strip(), inputPayload={"q": text}, requiredFacts=[text])]
    assert all(cell[0] in '"[' for cell in csv_rows(cases)[1])
    book = openpyxl.load_workbook(io.BytesIO(write_cases(cases, file_format="xlsx")))
    assert {cell.data_type for cell in book.active[2]} == {"s"}


def test_a_value_too_long_for_a_workbook_is_refused_not_cut():
    with pytest.raises(CaseFileError, match="too long for a workbook"):
        write_cases([entry(inputPayload={"q": "x" * 40_000})], file_format="xlsx")


@pytest.mark.parametrize("file_format", FORMATS)
def test_an_empty_export_is_a_valid_file_with_no_cases(file_format):
    with pytest.raises(CaseFileError, match="no cases"):
        read(write_cases([], file_format=file_format), f"export.{file_format}")


def test_an_unknown_format_is_refused():
    with pytest.raises(CaseFileError, match="'xls' is not a format"):
        write_cases([], file_format="xls")


@pytest.mark.parametrize("file_format", FORMATS)
def test_checks_round_trip(file_format):
    checks = [
        {"type": "regex", "value": r"^=\d+,\b", "negate": True, "weight": 0.5},
        {"type": "equals", "path": "a.0", "value": None},
        {"type": "judge", "criterion": 'Says "no".\nPolitely.'},
    ]
    entries = [entry(inputPayload={"q": "a"}, checks=checks), entry("b", inputPayload={"q": "b"})]
    assert_round_trips(entries, file_format)
