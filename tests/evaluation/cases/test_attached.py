"""How the files that cases name are taken in."""

import json
import os

import pytest
import yaml

from evaluation.casefiles import FORMATS, CaseFileError, read_cases, write_cases
from evaluation.cases import attached
from evaluation.cases.case import Case
from evaluation.common.digests import short_digest
from evaluation.suites.plan import plan_new_run
from evaluation.suites.suite import load_suite
from providers import AttachmentError
from tests.attachments import BLUE, PDF, RED, data_url, image_turn, picture, reference


@pytest.fixture
def folder(tmp_path):
    (evals := tmp_path / "repository" / "evals").mkdir(parents=True)
    (evals / "a.png").write_bytes(RED)
    return evals


def suite_with(folder, case=None, **keys):
    cases = [{"name": "one", "requiredFacts": ["red"], **(case or {"attachments": ["a.png"]})}]
    given = {"name": "s", "promptText": "Look.", "modelName": "m", "cases": cases} | keys
    (folder / "suite.yaml").write_text(yaml.safe_dump(given, sort_keys=False))
    return load_suite(folder / "suite.yaml")


def case_with(folder, *names):
    return next(suite_with(folder, {"attachments": [*names]}).cases())


def refusal(folder, name):
    with pytest.raises(CaseFileError) as caught:
        case_with(folder, name)
    return " ".join(str(caught.value).split())


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "GIF", "PDF"])
def test_each_kind_of_file_is_read(folder, kind):
    (folder / f"scan 1.{kind}").write_bytes(content := picture(kind=kind))
    [file] = case_with(folder, f"scan 1.{kind}").attached
    assert (file.read(), file.media_type.rpartition("/")[2]) == (content, kind.lower())


def test_a_case_is_its_bytes_and_not_their_name(folder):
    first = case_with(folder, "a.png").input_digest
    (folder / "moved").mkdir()
    (folder / "moved" / "b.png").write_bytes(RED)
    assert case_with(folder, "moved\\b.png").input_digest == first
    assert case_with(folder, data_url(RED)).input_digest == first

    (folder / "a.png").write_bytes(BLUE)
    assert case_with(folder, "a.png").input_digest != first
    orders = ("a.png", "moved/b.png"), ("moved/b.png", "a.png")
    assert len({case_with(folder, *names).input_digest for names in orders}) == 2


def test_a_message_may_have_a_path_or_a_data_url(folder):
    by_path, by_url, other = (
        next(suite_with(folder, {"messages": [image_turn(url)]}).cases())
        for url in ("a.png", data_url(RED), data_url(BLUE))
    )
    assert by_path.input_digest == by_url.input_digest != other.input_digest
    assert "base64" not in json.dumps(by_url.as_fields())
    assert by_url.attached[0].read() == RED


def test_a_case_with_none_keeps_its_digest():
    case = Case.from_fields({"name": "n", "inputPayload": {"q": 1}, "attachments": []})
    assert case.input_digest == short_digest({"q": 1})


def test_a_file_that_changes_after_it_was_read_is_not_sent(folder):
    [file] = case_with(folder, "a.png").attached
    (folder / "a.png").write_bytes(BLUE)
    with pytest.raises(AttachmentError, match=r"'a\.png' has changed"):
        file.read()


@pytest.mark.parametrize(
    ("name", "content", "fault"),
    [
        ("gone.png", None, "is not a file that exists"),
        ("empty.png", b"", "is empty"),
        ("drawing.svg", b"<svg/>", "is not a PNG, JPEG, WebP, GIF or PDF file"),
        ("page.png", b"<html>%PDF-", "is not a PNG"),
        ("photo.png", picture(kind="JPEG"), "is a JPEG file. End its name with .jpg"),
        ("big.png", b"version https://git-lfs.github.com/spec/v1\n", "is a pointer of Git LFS"),
        ("https://example.invalid/a.png", None, "is an address, and nothing is fetched"),
        ("data:image/png;base64,iVBO!", None, "is no whole data URL"),
        ("C:\\scans\\a.png", None, "is a full path"),
    ],
)
def test_a_bad_file_is_refused_by_name(folder, name, content, fault):
    if content is not None:
        (folder / name).write_bytes(content)
    assert f"'{name.replace(chr(92), '/')}' {fault}" in refusal(folder, name)


def test_a_name_that_no_file_can_have_is_refused(folder):
    assert "is not a file that exists" in refusal(folder, "a" * 400 + ".png")


def test_the_limits_on_size(folder, monkeypatch):
    with (folder / "huge.pdf").open("wb") as file:
        file.write(PDF)
        file.truncate(attached.MAX_FILE_MB * 2**20 + 1)
    assert "'huge.pdf' is over the limit of 20 MB" in refusal(folder, "huge.pdf")
    monkeypatch.setattr(attached, "MAX_CASE_MB", 0)
    assert "together" in refusal(folder, "a.png")


def test_a_path_stays_in_the_repository_or_else_in_the_suites_folder(folder):
    (folder.parent / "shared.png").write_bytes(RED)
    (folder.parent.parent / "private.png").write_bytes(RED)
    assert "leads out of" in refusal(folder, "../shared.png")

    (folder.parent / ".git").mkdir()
    assert case_with(folder, "../shared.png").attached[0].read() == RED
    os.symlink(folder.parent.parent / "private.png", folder / "link.png")
    os.symlink(folder.parent.parent, folder / "up")
    for name in ("../../private.png", "link.png", "up/private.png"):
        assert f"'{name}' leads out of" in refusal(folder, name)


def test_a_path_is_from_the_file_that_holds_the_case(folder):
    (data := folder / "data").mkdir()
    (data / "a.png").write_bytes(BLUE)
    (data / "cases.csv").write_text("name,attachments,requiredFacts\none,a.png,blue\n")
    assert next(suite_with(folder, cases="data/cases.csv").cases()).attached[0].read() == BLUE

    suite_with(data)
    (folder / "child.yaml").write_text("name: child\nextends: data/suite.yaml\n")
    assert next(load_suite(folder / "child.yaml").cases()).attached[0].read() == BLUE


def test_a_reference_in_a_suite_must_be_the_file_that_is_there(folder):
    assert case_with(folder, reference("a.png", RED)).attached[0].read() == RED
    assert "does not have the digest" in refusal(folder, reference("a.png", BLUE))
    assert "is not a file that exists" in refusal(folder, reference("b.png", BLUE))


@pytest.mark.parametrize("file_format", FORMATS)
def test_every_format_holds_them(folder, file_format):
    (folder / "b.pdf").write_bytes(PDF)
    listed = suite_with(folder, {"attachments": ["a.png", "b.pdf"]}).listed
    (path := folder / f"cases.{file_format}").write_bytes(
        write_cases(listed, file_format=file_format)
    )
    [entry] = read_cases(path)
    assert [file.read() for file in entry.case.attached] == [RED, PDF]


def test_a_suite_that_ignores_other_columns_reads_this_one_only_if_it_is_mapped(folder):
    (folder / "cases.csv").write_text("q,attachments,requiredFacts\nHi,a.png,red\n")
    columns = {"q": "input.q", "*": "ignore"}
    assert not next(suite_with(folder, cases="cases.csv", columns=columns).cases()).attached
    columns["attachments"] = "attachments"
    assert next(suite_with(folder, cases="cases.csv", columns=columns).cases()).attached


def test_a_column_of_images_is_pointed_to_attachments():
    with pytest.raises(CaseFileError, match="Did you mean 'attachments'"):
        read_cases(b"input.q,Images\nHi,a.png\n", filename="cases.csv")


def test_without_a_folder_no_path_is_read(folder, monkeypatch):
    monkeypatch.chdir(folder)
    with pytest.raises(CaseFileError, match="was not uploaded"):
        read_cases(b"attachments\na.png\n", filename="cases.csv")


@pytest.mark.parametrize(
    ("keys", "fault"),
    [
        ({}, "Ollama cannot show a model a PDF"),
        (
            {
                "provider": "OPENAI",
                "judge": {"modelName": "j"},
                "pairwise": {"criterion": "Best?"},
            },
            "The judge must see the attachments",
        ),
        (
            {"provider": "OPENAI", "promptMode": "TEMPLATE", "promptText": "{{q}}"},
            "the template cannot be filled in",
        ),
    ],
)
def test_a_suite_that_would_lose_a_file_or_its_prompt_is_refused(folder, keys, fault):
    (folder / "b.pdf").write_bytes(PDF)
    with pytest.raises(CaseFileError) as caught:
        plan_new_run(suite_with(folder, {"attachments": ["b.pdf"]}, **keys), tool_version="0")
    assert fault in " ".join(str(caught.value).split())
