"""Export, edit, import and import again, in every format, while a colleague edits too."""

import csv
import io
import json
import random

import openpyxl
import pytest
import yaml

from evaluation.casefiles import FORMATS
from evaluation.cases.case import rubric_version
from evaluation.suites.suite import load_suite
from tests.registry.api.support import content

CASES = "/evaluation-cases"
IMPORT = f"{CASES}/import"
# The type of check that each answer must end up with, where it began with one of the first three.
CHECKS = {
    "8": "finalAnswer",
    "Paris": "contains",
    "B": "finalAnswer",
    "No": "judge",
    "20%": "finalAnswer",
    "$12.50": "finalAnswer",
    "Route 66": "contains",
    "Within 30 days, by post": "judge",
}
ANSWERS = list(CHECKS)


class Table:
    def __init__(self, body, file_format):
        self.format, self.separator = file_format, "\t" if file_format == "tsv" else ","
        if file_format == "xlsx":
            header, *rows = openpyxl.load_workbook(io.BytesIO(body)).active.values
            self.rows = [dict(zip(header, row, strict=True)) for row in rows]
        else:
            text = io.StringIO(body.decode("utf-8-sig"))
            self.rows = list(csv.DictReader(text, delimiter=self.separator))

    def put(self, row, column, value):
        row[column] = ", ".join(value) if isinstance(value, list) else str(value)

    def saved(self):
        rows = [list(self.rows[0]), *(list(row.values()) for row in self.rows)]
        if self.format != "xlsx":
            csv.writer(text := io.StringIO(), delimiter=self.separator).writerows(rows)
            return text.getvalue().encode()
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(saved := io.BytesIO())
        return saved.getvalue()


class Records:
    def __init__(self, body, file_format):
        self.format, lines = file_format, file_format == "jsonl"
        self.rows = list(map(json.loads, body.splitlines())) if lines else yaml.safe_load(body)

    def put(self, row, column, value):
        field, _, key = column.replace("input.", "inputPayload.").partition(".")
        row[field] = row[field] | {key: value} if key else value

    def saved(self):
        if self.format == "jsonl":
            return "\n".join(map(json.dumps, self.rows)).encode()
        return (yaml.safe_dump if self.format == "yaml" else json.dumps)(self.rows).encode()


def cells(case):
    return {
        "name": case["name"],
        "input.q": case["inputPayload"]["q"],
        "reference.answer": (case["reference"] or {}).get("answer", ""),
        "tags": case["tags"],
        "taskType": case["taskType"],
        "enabled": case["enabled"],
    }


def stored(flow):
    return {case["id"]: case for case in reversed(flow.get(CASES))}


def some_edits(chance, who, old):
    new = {
        "name": f"{old['name']} by {who}",
        "input.q": f"{old['input.q']}, asks {who}",
        "reference.answer": chance.choice([a for a in ANSWERS if a != old["reference.answer"]]),
        "tags": ["a", who],
        "taskType": who,
        "enabled": False,
    }
    return {column: new[column] for column in chance.sample(list(new), chance.choice([0, 0, 1, 2]))}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("file_format", FORMATS)
def test_no_edit_is_lost_unasked_and_twice_is_once(api, file_format, seed):
    chance, flow = random.Random(f"{file_format} {seed}"), api.flow("Round trip")
    sheet = "".join(f"c{n},Question {n},{chance.choice(ANSWERS[:3])},old\n" for n in range(12))
    body = f"name,input.q,answer,tags\n{sheet}".encode()
    flow.post(f"{IMPORT}?map=answer=expectedAnswer", body, media_type="text/csv")
    base = {pk: cells(case) for pk, case in stored(flow).items()}
    body = content(flow.send("GET", f"{CASES}/export?format={file_format}"))
    file = (Table if file_format in ("csv", "tsv", "xlsx") else Records)(body, file_format)

    mine, theirs, copies = {}, {}, {}
    for (pk, old), row in zip(base.items(), list(file.rows), strict=True):
        mine[pk], theirs[pk] = (some_edits(chance, who, old) for who in ("me", "them"))
        theirs[pk].pop("reference.answer", None)
        if "name" not in mine[pk] and chance.random() < 0.2:
            copies[name := f"copy of {old['name']}"] = chance.choice(ANSWERS)
            file.rows.append(copy := dict(row, name=name))
            file.put(copy, "reference.answer", copies[name])
            copy["evalregId"] = chance.choice([row.get("evalregId"), None])
        for column, value in mine[pk].items():
            file.put(row, column, value)
        if fields := dict(theirs[pk]):
            question = {"inputPayload": {"q": fields.pop("input.q", old["input.q"])}}
            assert flow.send("PATCH", f"{CASES}/{pk}", fields | question).status_code == 200
    chance.shuffle(file.rows)
    before, sent = stored(flow), {"body": file.saved(), "media_type": FORMATS[file_format]}

    if clashes := [pk for pk in base if _clash(mine[pk], theirs[pk])]:
        refusal = flow.refused(409, "POST", IMPORT, **sent)
        assert len(refusal["fields"]["conflicts"]) == len(clashes)
        assert stored(flow) == before
    flow.post(f"{IMPORT}?overwrite={'true' if clashes else 'false'}", **sent)
    once = stored(flow)
    for pk, old in base.items():
        assert cells(once[pk]) == old | mine[pk] | ({} if pk in clashes else theirs[pk])
    added = [cells(case) for pk, case in once.items() if pk not in base]
    assert {case["name"]: case["reference.answer"] for case in added} == copies
    for case in once.values():
        assert [check["type"] for check in case["checks"]] == [CHECKS[case["reference"]["answer"]]]

    again = flow.post(IMPORT, **sent)
    assert (again["created"], again["updated"], stored(flow)) == (0, 0, once)


@pytest.mark.parametrize("file_format", FORMATS)
def test_a_respelt_value_is_asked_about_only_where_a_spreadsheet_could_do_it(api, file_format):
    flow = api.flow("Prices")
    flow.case("a", inputPayload={"q": "12.50"})
    body = content(flow.send("GET", f"{CASES}/export?format={file_format}"))
    file = (Table if file_format in ("csv", "tsv", "xlsx") else Records)(body, file_format)
    file.put(file.rows[0], "input.q", "12.5")
    sent, route = {"body": file.saved(), "media_type": FORMATS[file_format]}, IMPORT
    if file_format in ("csv", "tsv"):
        assert flow.refused(409, "POST", IMPORT, **sent)["fields"] == {"respelt": ["a"]}
        assert flow.post(f"{IMPORT}?spelling=exported", **sent)["unchanged"] == 1
        route += "?spelling=file"
    flow.post(route, **sent)
    assert flow.get(CASES)[0]["inputPayload"] == {"q": "12.5"}


def test_a_workbook_that_holds_numbers_may_have_respelt_them(api):
    flow = api.flow("Prices")
    flow.case("a", inputPayload={"q": "007"})
    file = Table(content(flow.send("GET", f"{CASES}/export?format=xlsx")), "xlsx")
    file.rows[0]["input.q"] = 7
    flow.refused(409, "POST", IMPORT, body=file.saved(), media_type=FORMATS["xlsx"])


@pytest.mark.parametrize("file_format", FORMATS)
def test_an_export_is_a_suites_case_file_with_the_same_digests(api, tmp_path, file_format):
    flow = api.flow("Capitals")
    sheet = "input.q,answer\nOù est-elle ?,Paris\n注文は？,12.50\n007,B\n".encode()
    flow.post(f"{IMPORT}?map=answer=expectedAnswer", sheet, media_type="text/csv")
    export = tmp_path / f"cases.{file_format}"
    export.write_bytes(content(flow.send("GET", f"{CASES}/export?format={file_format}")))
    (suite := tmp_path / "suite.yaml").write_text(f"name: s\ncases: {export.name}\n")
    cases = load_suite(suite, needs_model=False).cases()
    rubric = rubric_version((case.name, case.input_digest, case.checks_digest) for case in cases)
    assert rubric == flow.queue(provider="MANUAL")["rubricVersion"]


def _clash(mine, theirs):
    """Whether each side has an edit that the other lacks."""
    pairs = ((mine, theirs), (theirs, mine))
    return all(any(other.get(key) != one[key] for key in one) for one, other in pairs)
