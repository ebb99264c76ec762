"""Uploading files, running the cases that name them, and serving them."""

import json
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart
from django.utils import timezone

from providers.attachments import digest_of
from registry.models import StoredFile
from registry.services.prune import remove_unused_files
from tests.attachments import BLUE, PDF, RED, data_url, files_in, image_turn, reference
from tests.registry.api.support import GOOD, Api, content
from tests.registry.api.test_judge import JUDGE, POLITE, YES, judging

CASES = "/evaluation-cases"


@pytest.fixture
def files(api):
    return Api(base="/api/attachments")


def upload(files, name, data):
    return files.expect(201, "POST", f"?name={name}", data, media_type="image/png")


def form(**parts):
    sent = {key: [SimpleUploadedFile(*each) for each in named] for key, named in parts.items()}
    return {"body": encode_multipart(BOUNDARY, sent), "media_type": MULTIPART_CONTENT}


@pytest.mark.django_db(transaction=True)
def test_a_batch_sends_uploads_and_data_urls_to_the_model_and_the_judge(api, files, model):
    flow, uploaded = api.flow(), upload(files, "a.png", RED)
    assert uploaded == {
        "reference": reference("a.png", RED),
        "digest": digest_of(RED),
        "mediaType": "image/png",
        "size": len(RED),
    }
    turns = [image_turn(data_url(BLUE)), {"role": "assistant", "content": "Sky."}]
    fields = {"name": "a", "taskType": "t", "messages": turns, "checks": [POLITE]}
    case = flow.create(CASES, fields | {"attachments": [uploaded["reference"], data_url(RED)]})
    assert "base64" not in json.dumps(case)
    model.answer, flow.settings["judge"] = judging(YES), JUDGE

    [run] = flow.runs(flow.batch())

    assert (run["status"], run["rawOutput"]) == ("PASSED", GOOD)
    assert list(map(files_in, model.calls)) == [[BLUE, RED, RED]] * 2
    assert StoredFile.objects.count() == 2


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        ("README.png", "the server reads no path"),
        ("https://example.invalid/a.png", "nothing is fetched"),
        (reference("b.png", BLUE), "does not have 'b.png'"),
        (reference("a.pdf", RED), "'a.pdf' is a PNG file"),
        (data_url(b"<svg onload=alert(1)>", "image/svg+xml"), "is not a PNG"),
    ],
)
def test_a_case_names_only_what_was_uploaded(api, files, given, fault):
    flow = api.flow()
    upload(files, "a.png", RED)
    for fields in ({"attachments": [given]}, {"messages": [image_turn(given)]}):
        refused = flow.refused(400, "POST", CASES, {"name": "a", "taskType": "t", **fields})
        assert fault in refused["message"]
    assert flow.get(CASES) == []


def test_an_upload_is_refused_by_name(files):
    page = form(file=[("page.png", b"<script>")])
    assert "'page.png' is not a PNG" in files.refused(400, "POST", **page)["message"]
    assert "?name=" in files.refused(400, "POST", "", RED, media_type="image/png")["message"]
    files.refused(400, "POST", "?name=a.png")
    files.refused(413, "POST", "?name=a.png", RED + bytes(22 * 2**20), media_type="image/png")
    assert not StoredFile.objects.exists()


def test_a_file_is_served_so_that_it_cannot_run(files, settings):
    files.expect(201, "POST", "", **form(file=[("a.pdf", PDF)]))
    reply = files.send("GET", f"/{digest_of(PDF)}")
    assert (content(reply), reply["Content-Type"]) == (PDF, "application/pdf")
    assert reply["Content-Disposition"].startswith("attachment;")
    assert reply["Content-Security-Policy"].startswith("sandbox; default-src 'none'")
    assert reply["X-Content-Type-Options"] == "nosniff"
    files.refused(404, "GET", f"/{digest_of(RED)}")

    settings.EVALREG_REQUIRE_AUTH = True
    files.refused(401, "GET", f"/{digest_of(PDF)}")


def test_an_import_takes_the_files_beside_it_and_its_export_reads_back(api):
    flow, table = api.flow(), ("cases.csv", b"name,attachments\none,scans/a.png\n")
    refused = flow.refused(400, "POST", f"{CASES}/import", **form(file=[table]))
    assert "'scans/a.png' was not uploaded" in refused["message"]

    sent = form(file=[table], attachments=[("a.png", RED), ("unused.png", BLUE)])
    assert flow.post(f"{CASES}/import?dryRun=true", **sent)["created"] == 1
    assert not StoredFile.objects.exists()
    flow.post(f"{CASES}/import", **sent)
    assert flow.get(CASES)[0]["attachments"] == [reference("scans/a.png", RED)]
    assert StoredFile.objects.count() == 1

    exported = content(flow.send("GET", f"{CASES}/export?format=csv"))
    assert flow.post(f"{CASES}/import", exported, media_type="text/csv")["unchanged"] == 1


def test_two_paths_with_one_last_name_are_not_given_the_same_upload(api):
    table = ("cases.csv", b"attachments\ncats/1.png\ndogs/1.png\n")
    sent = form(file=[table], attachments=[("1.png", RED)])
    refused = api.flow().refused(400, "POST", f"{CASES}/import", **sent)
    assert "'dogs/1.png' cannot be told from 'cats/1.png'" in refused["message"]


def test_a_prune_removes_only_old_uploads_that_no_revision_has(api, files):
    flow = api.flow()
    flow.case("a", attachments=[data_url(RED)])
    flow.edit("a", attachments=[])
    upload(files, "b.png", BLUE)
    upload(files, "c.pdf", PDF)
    StoredFile.objects.update(sent_at=timezone.now() - timedelta(days=2))
    asked = {"digests": [digest_of(PDF), "0" * 64]}
    assert files.post("/missing", asked) == {"missing": ["0" * 64]}

    assert remove_unused_files() == 1
    assert {file.digest for file in StoredFile.objects.all()} == {digest_of(RED), digest_of(PDF)}
