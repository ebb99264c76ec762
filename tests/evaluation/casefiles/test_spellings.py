"""The same cases give one rubric version, however they were saved."""

import csv
import io
import json

import pytest

from evaluation.casefiles import cases_from_records

from .support import read, version, workbook

RECORDS = [
    {
        "name": "late",
        "inputPayload": {"message": "Où est-il, ma’am?\nThanks", "order": "007"},
        "expectedOutput": {"country": "NO", "total": 12.5},
        "requiredFacts": ["order 007", "late"],
        "scoringRules": {"criticalForbiddenClaims": ["refund"]},
    },
    {"inputPayload": {"message": 'Say "hi"'}, "expectedOutput": {"country": "SE"}},
]
HEADER = [
    "name",
    "input.message",
    "input.order",
    "expected.country",
    "expected.total:number",
    "requiredFacts",
    "criticalForbiddenClaims",
]
BODY = [
    ["late", "Où est-il, ma’am?\nThanks", "007", " NO ", "12.5", "order 007\nlate", '["refund"]'],
    ["", 'Say "hi"', "", "SE", "", "", ""],
]
YAML = """\
- name: late
  inputPayload:
    message: |-
      Où est-il, ma’am?
      Thanks
    order: 007
  expectedOutput: {country: NO, total: 12.5}
  requiredFacts: [order 007, late]
  criticalForbiddenClaims: [refund]
- input.message: Say "hi"
  expected.country: SE
"""


def table(rows=(HEADER, *BODY), **dialect):
    output = io.StringIO()
    csv.writer(output, lineterminator="\n", **dialect).writerows(rows)
    return output.getvalue()


SPELLINGS = {
    "clean.csv": table(),
    "capital-extension.CSV": table(),
    "bom.csv": table().encode("utf-8-sig"),
    "utf-16.csv": table().encode("utf-16"),
    "utf-16-unmarked.csv": table().encode("utf-16-be"),
    "windows-1252.csv": table().encode("cp1252"),
    "crlf-even-in-cells.csv": table().replace("\n", "\r\n"),
    "cr.csv": table().replace("\n", "\r"),
    "semicolons.csv": table(delimiter=";"),
    "decimal-comma.csv": table(delimiter=";").replace("12.5", "12,5"),
    "sep-line.csv": "sep=;\n" + table(delimiter=";"),
    "spaces-after-commas.csv": table(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "blank-rows.csv": table([[], HEADER, [""] * 7, BODY[0], [" "], BODY[1], []]),
    "title.csv": table([["Cases; all of them"], HEADER, *BODY], delimiter=";"),
    "details.csv": table([["Name", "Refunds"], ["Saved", "today"], [], HEADER, *BODY]),
    "upper-header.csv": table([[name.upper() for name in HEADER], *BODY]),
    "title-header.csv": table([[name.title() for name in HEADER], *BODY]),
    "spaced-header.csv": table([[f" {n.replace('F', ' f')} " for n in HEADER], *BODY]),
    "empty-columns.csv": table([["", *row, "", ""] for row in (HEADER, *BODY)]),
    "trailing-blanks-left-off.csv": table([HEADER, BODY[0], BODY[1][:4]]),
    "joined.csv": table([HEADER, BODY[0], HEADER, BODY[1]]),
    "reordered.csv": table([HEADER, *reversed(BODY)]),
    "tabs.tsv": table(delimiter="\t"),
    "book.xlsx": workbook([["Title"], [], HEADER, *BODY]),
    "list.json": json.dumps(RECORDS, indent=2).encode("utf-16"),
    "wrapped.json": json.dumps({"cases": RECORDS}),
    "flat.json": json.dumps([dict(zip(HEADER, row, strict=True)) for row in BODY]),
    "lines.jsonl": "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "lines.ndjson": "\n".join(map(json.dumps, RECORDS)),
    "list.yaml": YAML,
    "crlf.yml": YAML.replace("\n", "\r\n").encode("utf-8-sig"),
}


@pytest.mark.parametrize("filename", SPELLINGS)
def test_every_spelling_gives_one_version(filename):
    expected = version(cases_from_records(RECORDS, source="inline"))
    assert version(read(SPELLINGS[filename], filename)) == expected
