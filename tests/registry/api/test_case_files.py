import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

from evaluation.casefiles import FORMATS
from tests.registry.api.support import part

IMPORT = "/evaluation-cases/import"
COUNTS = ("created", "updated", "unchanged")
CSV = {"media_type": "text/csv"}
TABLE = b"name,input.message,expected.status\na,a,OK\nb,b,LATE\nc,007,OK\n"


def upload(name, data, **more):
    return encode_multipart(BOUNDARY, {"file": SimpleUploadedFile(name, data), **more})


def test_an_import_matches_by_name_after_a_dry_run_that_stores_nothing(flow):
    before = flow.get("/evaluation-cases")
    assert part(flow.post(f"{IMPORT}?dryRun=true", TABLE, **CSV), *COUNTS, "dryRun") == (
        *(1, 1, 1),
        True,
    )
    assert flow.get("/evaluation-cases") == before

    assert part(flow.post(IMPORT, TABLE, **CSV), *COUNTS) == (1, 1, 1)
    c, b, a = flow.get("/evaluation-cases")
    assert part(c, "inputPayload", "taskType") == ({"message": "007"}, "general")
    assert part(b, "expectedOutput", "taskType") == ({"status": "LATE"}, "status")
    assert a == flow.cases["a"]


def test_an_import_names_an_encoding_that_is_not_unicode(flow):
    table = "name,input.message\nc,Где мой заказ? Я жду его уже две недели.\n"
    assert flow.post(IMPORT, table.encode("cp1251"), **CSV)["encoding"] == "Windows-1251"
    again = flow.post(IMPORT, table.encode(), **CSV)
    assert again == {"created": 0, "updated": 0, "unchanged": 1, "dryRun": False}


def test_a_misspelt_dry_run_imports_nothing(flow):
    assert "dryRun" in flow.refused(400, "POST", f"{IMPORT}?dry_run=1", TABLE, **CSV)["message"]
    assert len(flow.get("/evaluation-cases")) == 2


def test_a_bad_row_stops_the_whole_file_and_is_named(flow):
    table = b"name,input.n:number\nc,1\nd,many\n"
    assert list(flow.refused(400, "POST", IMPORT, table, **CSV)["fields"]) == [
        "row 3, input.n:number"
    ]
    assert len(flow.get("/evaluation-cases")) == 2


@pytest.mark.parametrize("fault", [{"taskType": "x" * 81}, {"name": "x" * 151}, {"name": "\x00"}])
def test_an_import_keeps_the_limits_of_a_single_case(flow, fault):
    flow.refused(400, "POST", IMPORT, [{"inputPayload": {"message": "c"}, **fault}])


def test_an_upload_with_mapped_columns(flow):
    body = upload("theirs.csv", b"id,text,label\n1,Hello,GREETING\n")
    form = {"media_type": MULTIPART_CONTENT}
    flow.refused(400, "POST", IMPORT, body, **form)
    mapping = "map=id=ignore&map=text=input.message&map=label=expected.intent"
    assert flow.post(f"{IMPORT}?{mapping}", body, **form)["created"] == 1
    assert flow.get("/evaluation-cases")[0]["expectedOutput"] == {"intent": "GREETING"}


def test_an_option_in_the_form_is_refused_rather_than_ignored(flow):
    body = upload("cases.csv", TABLE, dryRun="true")
    assert (
        "query" in flow.refused(400, "POST", IMPORT, body, media_type=MULTIPART_CONTENT)["message"]
    )


def test_the_format_is_named_when_the_media_type_does_not_tell(flow):
    as_curl_sends = {"media_type": "application/x-www-form-urlencoded"}
    assert "?format=" in flow.refused(415, "POST", IMPORT, TABLE, **as_curl_sends)["message"]
    assert flow.post(f"{IMPORT}?format=csv", TABLE, **as_curl_sends)["created"] == 1
    flow.refused(400, "POST", f"{IMPORT}?format=csv")
    flow.refused(400, "GET", "/evaluation-cases/export?format=pdf")


@pytest.mark.parametrize("file_format", FORMATS)
def test_an_export_imports_back_unchanged(api, flow, file_format):
    flow.case("empty", expectedOutput={}, scoringRules={}, enabled=False)
    flow.case(
        "=rich",
        inputPayload={"z": 1.0, "message": "=1+1", "a": [None, {"k": "007"}]},
        expectedOutput={"total": 2, "status": " NO "},
        requiredFacts=["two\nlines", "é"],
        scoringRules={"strictJson": True, "criticalForbiddenClaims": ["refund"]},
    )
    exported = flow.send("GET", f"/evaluation-cases/export?format={file_format}")
    assert f"cases.{file_format}" in exported["Content-Disposition"]
    body, options = exported.content, {"media_type": exported["Content-Type"]}
    assert part(flow.post(IMPORT, body, **options), *COUNTS) == (0, 0, 4)

    copy = api.flow("Copy")
    copy.post(IMPORT, body, **options)
    ours, theirs = (each.get("/evaluation-cases/export") for each in (flow, copy))
    assert [case | {"evalregId": None} for case in ours] == [
        case | {"evalregId": None} for case in theirs
    ]
    api.flow("One by one").create("/evaluation-cases", ours[0])


def test_the_list_of_cases_imports_as_it_is(flow):
    assert part(flow.post(IMPORT, flow.get("/evaluation-cases")), *COUNTS) == (0, 0, 2)


def test_an_import_reports_the_checks_that_it_removes_and_the_inputs_that_it_doubles(flow):
    flow.edit("a", scoringRules={"criticalForbiddenClaims": ["refund"]})
    reply = flow.post(IMPORT, b"name,input.message\na,a\nrenamed,b\n", **CSV)
    assert reply["missingColumns"] == [
        {"column": "expected.status", "cases": 1, "critical": False},
        {"column": "criticalForbiddenClaims", "cases": 1, "critical": True},
    ]
    assert reply["sameInput"] == [{"name": "renamed", "existingName": "b"}]
    assert flow.get("/evaluation-cases")[-1]["scoringRules"] is None
