"""Data sets as they are published, read with a mapping and no other help."""

import gzip
import json

import pytest

from evaluation.casefiles import (
    CaseFileError,
    matching_files,
    read_case_files,
    reading,
    write_cases,
)
from evaluation.reports.answers import read_answers
from tests.evaluation.casefiles.support import read, refused

BY_NAME = {"q": "input.q", "labels": "reference.labels:list"}
BY_POSITION = {"1": "input.q", "2": "reference.labels:list(;)"}
RECORDS = [{"q": "One, or two?", "labels": ["a", "b"]}, {"q": "Three?", "labels": ["c"]}]
JSONL = "".join(json.dumps(record) + "\n" for record in RECORDS)
NESTED = [{"x": {"stem": r["q"], "k": 1}, "y": [{"t": t} for t in r["labels"]]} for r in RECORDS]
PANDAS = """,q,labels\n0,"One, or two?","['a', 'b']"\n1,Three?,['c']\n"""


@pytest.mark.parametrize(
    ("filename", "content", "columns"),
    [
        ("a.json", json.dumps({"k": ["[x]"], "meta": {"a": [{}]}, "examples": RECORDS}), BY_NAME),
        ("a.csv", PANDAS, BY_NAME),
        ("a.csv", f"Unnamed: 0{PANDAS}".replace("', '", "' '"), BY_NAME),
        ("a.csv", '"One, or two?",a;b\nThree?,c\n', BY_POSITION),
        ("a.tsv", "One, or two?\ta; b\t7\nThree?\tc\t8\n", BY_POSITION | {"*": "ignore"}),
        ("a.json", json.dumps(NESTED), {"x.stem": "input.q", "y[*].t": "reference.labels"}),
        (
            "a.csv",
            'q,one,two\n"One, or two?",a,b\nThree?,c,\n',
            {"q": "input.q", "one": BY_NAME["labels"], "two": BY_NAME["labels"]},
        ),
        ("a.jsonl.gz", gzip.compress(JSONL.encode(), mtime=0), BY_NAME),
        ("a.jsonl", JSONL.replace("{", '{"source": 1, '), BY_NAME | {"*": "ignore"}),
    ],
)
def test_every_shape_gives_the_same_cases(filename, content, columns):
    cases = [entry.case for entry in read(content, filename, columns=columns)]
    assert [case.input_payload | case.reference for case in cases] == RECORDS


def test_an_option_keeps_its_place():
    (entry,) = read('"[0, 1]",,"x\ny",\n', columns=dict.fromkeys("1234", "input.options:list"))
    assert entry.case.input_payload == {"options": ["[0, 1]", "", "x\ny"]}


def test_a_number_is_a_phrase():
    records = [{"input.q": "a", "requiredFacts": 18}, {"input.q": "b", "requiredFacts": [1.5, "x"]}]
    entries = read(json.dumps(records), "a.json")
    assert [entry.case.required_facts for entry in entries] == [["18"], ["1.5", "x"]]


def test_a_header_of_numbers_is_still_a_header():
    assert len(read("1,2\nWhy?,a\n", columns=BY_POSITION)) == 1


@pytest.mark.parametrize(
    ("filename", "content", "columns", "words"),
    [
        ("a.json", json.dumps({"train": RECORDS, "test": RECORDS}), BY_NAME, "'train', 'test'"),
        ("a.csv", "input.q,forbidenClaims\na,b\n", {"*": "ignore"}, "'forbiddenClaims'?"),
        ("a.csv", "q\na\n", {"*": "input.q"}, "Map it to ignore"),
        ("a.csv", "a,b,c\n", BY_POSITION, "column '3'"),
        ("a.json", json.dumps(NESTED), {"x.stm": "input.q", "*": "ignore"}, "not in the file"),
        ("a.jsonl.gz", gzip.compress(JSONL.encode(), mtime=0)[:-9], BY_NAME, "not a whole gzip"),
        (
            "a.json",
            '[{"input.q": 1, "checks": [{"type": "python", "function": "a:f"}]}]',
            {},
            "suite",
        ),
    ],
)
def test_what_would_be_a_guess_is_refused(filename, content, columns, words):
    assert words in " ".join(str(refused(content, filename, columns=columns)).split())


def test_an_archive_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(reading, "MAX_UNPACKED_MB", 1)
    assert "over 1 MB" in str(refused(gzip.compress(b" " * 10**7), "a.csv.gz"))


@pytest.mark.parametrize(
    ("filename", "start", "piece", "times", "words"),
    [
        ("a.jsonl", b"", b"\n", 5_000_001, "over 5,000,000 lines"),
        ("a.yaml", b"", b"\r", 5_000_001, "over 5,000,000 lines"),
        ("a.json.gz", b"[", b"0,", 11 * 2**20, "over 200 times its size"),
        ("a.csv", b"input.q\n", b",", 2**25 + 1, "line 2 is over 32 MB"),
        ("a.csv", b"input.q\n", b",\n", 101, "over 100 blank rows"),
        ("a.csv", b"input.q\n", b"a\n", 101, "Over 100 cases have this input"),
        ("a.jsonl", b"", b"x\n", 10**6, "10,000 problems"),
    ],
)
def test_a_flood_is_refused_early(monkeypatch, filename, start, piece, times, words):
    monkeypatch.setattr("evaluation.casefiles.delimited.MAX_BLANK_ROWS", 100)
    monkeypatch.setattr("evaluation.casefiles.entries.MAX_ALIKE", 100)
    content = start + piece * times
    content = gzip.compress(content) if filename.endswith(".gz") else content

    assert words in " ".join(str(refused(content, filename)).split())


def test_a_pattern_reads_several_files_as_one(tmp_path):
    for name in ("b.jsonl", "a.jsonl"):
        (tmp_path / name).write_text(JSONL)
    (tmp_path / "c.jsonl").write_text('{"q": "No labels?"}')
    entries = read_case_files(matching_files(tmp_path, "*.jsonl"), columns=BY_NAME)
    assert len({entry.case.name for entry in entries}) == 5

    named = BY_NAME | {"q": "name", "labels": "input.labels"}
    with pytest.raises(CaseFileError, match=r"(?s)b\.jsonl has.*line 1\s+of.*a\.jsonl"):
        read_case_files(matching_files(tmp_path, "*.jsonl"), columns=named)
    with pytest.raises(FileNotFoundError):
        matching_files(tmp_path, "*.csv")


@pytest.mark.parametrize("file_format", ["json", "yaml", "csv", "xlsx"])
def test_conversations_and_references_round_trip(file_format):
    records = [
        {"messages": [{"role": "user", "content": "Hi"}], "toolResults": {"f": None}},
        {"input.q": "a", "reference": {"n": 1, "l": []}, "tags": ["x", "y"], "notes": "=1"},
    ]
    entries = list(read(json.dumps(records), "a.json"))
    assert list(read(write_cases(entries, file_format=file_format), f"a.{file_format}")) == entries


def outputs(**record):
    return [run for _, run in read_answers(json.dumps(record).encode(), filename="a.jsonl")]


def test_an_outputs_line_is_read_as_a_script_writes_it():
    (run,) = outputs(caseName=7, rawOutput={"a": "\u00e9"}, latencyMs=12.6, model="m", input="q")
    assert (run.case_name, run.answer.raw_output, run.answer.latency_ms) == (
        "7",
        '{"a": "\u00e9"}',
        13,
    )


def test_the_calls_in_a_recorded_reply_are_found():
    (run,) = outputs(caseName="a", rawOutput={"content": None, "tool_calls": [{"name": "pay"}]})
    assert run.answer.transcript[0]["toolCalls"] == [{"name": "pay", "arguments": {}}]


@pytest.mark.parametrize("key", ["tool_calls", "Error", "error_message", "cutoff", "latency"])
def test_a_near_miss_of_one_of_its_keys_is_refused(key):
    with pytest.raises(CaseFileError, match="Did you mean"):
        outputs(caseName="a", rawOutput="b", **{key: 1})
