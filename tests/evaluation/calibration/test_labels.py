import io

import openpyxl
import pytest

from evaluation.calibration.labels import read_labels
from evaluation.casefiles import CaseFileError


def workbook():
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in (("caseName", "passed", "rawOutput"), (7, True, "a, b"), ("late", False)):
        book.active.append(row)
    book.save(saved)
    return saved.getvalue()


FIRST, SECOND = (
    '{"caseName": 7, "passed": true, "rawOutput": "a, b"}',
    '{"caseName": "late", "passed": 0}',
)
FILES = {
    "a.jsonl": f"\ufeff{FIRST}\r\n\r\n{SECOND}".encode(),
    "list.json": f"[{FIRST}, {SECOND}]".encode(),
    "under.json": f'{{"labels": [{FIRST}, {SECOND}]}}'.encode(),
    "a.yaml": f"- {FIRST}\n- {SECOND}".encode(),
    "a.csv": b'caseName,passed,rawOutput,notes\n7,TRUE,"a, b",fine\nlate,FALSE\nlost,,,\n',
    "title.csv": b"Labels;;\n;;\nCase Name;Passed;raw_output\n7;yes;a, b\nlate; Fail ;\n",
    "a.tsv": "caseName\tpassed\trawOutput\n7\t1\ta, b\nlate\t0\t\n".encode("utf-16"),
    "a.xlsx": workbook(),
}


@pytest.mark.parametrize("filename", FILES)
def test_every_kind_of_file_gives_the_same_labels(filename):
    labels = read_labels(FILES[filename], filename=filename)
    assert [label.as_fields() for _, label in labels.numbered] == [
        {"caseName": "7", "passed": True, "rawOutput": "a, b"},
        {"caseName": "late", "passed": False},
    ]
    assert labels.blank == (filename == "a.csv")


@pytest.mark.parametrize(
    ("filename", "text", "fault"),
    [
        ("a.jsonl", "", "It has no label"),
        ("a.jsonl", "[1]\n", "rename it to .json"),
        ("a.jsonl", "7", "line 1: A label must be an object"),
        ("a.jsonl", '{"caseName": "a"}', "line 1, key 'passed': This field is required"),
        ("a.jsonl", '{"caseName": "a", "passed": 0.5}', "'0.5' is no verdict"),
        ("a.jsonl", '{"caseName": "a", "passed": 1, "output": "x"}', "Did you mean 'rawOutput'?"),
        ("a.jsonl", '{"caseName": "a", "passed": 1, "Passed": 0}', "given twice"),
        ("a.jsonl", '{"caseName": "a", "passed": 1, "transcript": [{}]}', "key 'transcript'"),
        ("a.csv", "caseName,passed\na,maybe", "row 2, column 'passed': 'maybe' is no verdict"),
        ("a.csv", "caseName,good\na,1\nb,1", "1 problem: row 2, column 'passed': The table has no"),
        ("a.csv", "caseName,passed,passed\na,1,0", "row 1: Two columns are 'passed'"),
        ("a.csv", "caseName,passed,rawOutput\na,1,one, two", "row 2: It has more cells"),
        ("a.csv", "caseName,passed,repeat\na,1,first", "row 2, column 'repeat'"),
        ("a.txt", "a", "Save it as one of"),
    ],
)
def test_a_fault_is_named_with_its_place(filename, text, fault):
    with pytest.raises(CaseFileError) as raised:
        read_labels(text.encode(), filename=filename)
    assert fault in " ".join(str(raised.value).split())
