import datetime
import io
import zipfile

import pytest

from evaluation.casefiles import workbook as workbook_module

from .support import places, read, refused, workbook

SHEET = "xl/worksheets/sheet1.xml"


def one_cell(value, number_format=None, header="expected.a"):
    def edit(sheet):
        if number_format:
            sheet["B2"].number_format = number_format

    return workbook([["input.q", header], ["Hi", value]], edit)


def patched(data, old, new):
    output = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(output, "w") as target:
        assert old in source.read(SHEET)
        for name in source.namelist():
            content = source.read(name)
            target.writestr(name, content.replace(old, new) if name == SHEET else content)
    return output.getvalue()


def expected(data, **options):
    return [entry.case.expected_output for entry in read(data, "cases.xlsx", **options)]


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (12, None, "12"),
        (0.1 + 0.2, None, "0.3"),
        (0.00001, None, "0.00001"),
        (7, "000", "007"),
        (12.5, "0.00", "12.50"),
        (True, None, "true"),
        (datetime.date(2026, 1, 5), "dd/mm/yyyy", "2026-01-05"),
        (datetime.datetime(2026, 1, 5, 9, 30), None, "2026-01-05T09:30:00"),
        (datetime.time(9, 30), None, "09:30:00"),
        ("a_x000D_\nb", None, "a\nb"),
    ],
)
def test_typed_cells_become_text(value, number_format, text):
    assert expected(one_cell(value, number_format)) == [{"a": text}]


@pytest.mark.parametrize(
    ("value", "number_format", "words"),
    [
        (0.155, "0%", "ambiguous"),
        (4111111111111111, None, "more digits"),
        ("#DIV/0!", None, "shows the error"),
        ("=1+1", None, "no saved result"),
    ],
)
def test_doubtful_cells_are_refused_unless_ignored(value, number_format, words):
    data = one_cell(value, number_format)
    error = refused(data, "cases.xlsx")
    assert places(error) == [(2, "expected.a")]
    assert words in error.problems[0].message
    assert expected(data, columns={"expected.a": "ignore"}) == [None]


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (0.2, "0%", "20%"),
        (0.125, "0.00%", "12.50%"),
        (12.5, r'"$"#,##0.00_);[Red]\("$"#,##0.00\)', "$12.50"),
        (-1200, r"[$$-409]#,##0.00;[RED]\-[$$-409]#,##0.00", "-$1,200.00"),
        (12.5, r'_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)', "$12.50"),
        (9, r"#,##0\ [$€-407]", "9 €"),
        (1200, "#,##0", "1,200"),
    ],
)
def test_an_amount_is_read_as_it_is_shown(value, number_format, text):
    assert expected(one_cell(value, number_format)) == [{"a": text}]


def test_a_number_column_takes_the_stored_value():
    assert expected(one_cell(0.15, "0%", "expected.a:number")) == [{"a": 0.15}]


def test_a_formula_gives_its_saved_result():
    assert expected(patched(one_cell("=1+1"), b"<v />", b"<v>2</v>")) == [{"a": "2"}]
    assert expected(patched(one_cell('=""'), b'r="B2"', b'r="B2" t="str"')) == [None]


def test_a_merged_cell_applies_to_each_of_its_rows():
    rows = [["input.q", "expected.a"], ["1", "x"], ["2"], ["3"]]
    data = workbook(rows, lambda sheet: sheet.merge_cells("B2:B3"))
    assert expected(data) == [{"a": "x"}, {"a": "x"}, None]


def test_an_understated_size_drops_nothing():
    assert expected(patched(one_cell("x"), b'ref="A1:B2"', b'ref="A1"')) == [{"a": "x"}]


def test_several_filled_sheets_need_a_choice():
    def edit(sheet):
        sheet.parent.create_sheet("Empty")
        other = sheet.parent.create_sheet("Other")
        other.append(["input.q", "expected.a"])
        other.append(["Hi", "other"])

    data = workbook([["Notes"]], edit)
    assert "'Sheet', 'Other'" in refused(data, "cases.xlsx").problems[0].message
    assert "No sheet is named" in str(refused(data, "cases.xlsx", sheet="Gone"))
    assert expected(data, sheet="other") == [{"a": "other"}]


def test_files_that_are_not_workbooks():
    assert "old .xls" in str(refused(b"\xd0\xcf\x11\xe0rest", "cases.xlsx"))
    assert "not a readable" in str(refused(one_cell("x")[:-100], "cases.xlsx"))
    assert "not a text file" in str(refused(one_cell("x"), "cases.csv"))
    entities = patched(one_cell("x"), b"<worksheet", b'<!DOCTYPE w [<!ENTITY a "b">]><worksheet')
    assert "not a readable" in str(refused(entities, "cases.xlsx"))


def test_workbooks_that_expand_too_far(monkeypatch):
    monkeypatch.setattr(workbook_module, "MAX_CELLS", 1000)
    sparse = patched(one_cell("x"), b'<row r="2"', b'<row r="999999999"')
    assert "spans over" in str(refused(sparse, "cases.xlsx"))
    monkeypatch.setattr(workbook_module, "MAX_UNPACKED_BYTES", 1000)
    assert "unpacks to over" in str(refused(one_cell("x"), "cases.xlsx"))
