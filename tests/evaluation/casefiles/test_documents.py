import copy
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluation.casefiles import (
    FORMATS,
    CaseFileError,
    cases_from_records,
    decode_text,
    load_document,
    read_cases,
    write_cases,
)

from .support import places, read, refused, workbook

ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30)
)


def load(text, filename="suite.yaml"):
    return load_document(text.encode(), filename=filename)


@pytest.mark.parametrize("text", ["NO", "on", "2026-01-05", "007", "1:30", "0x1F", ".nan", "1_0"])
def test_yaml_does_not_guess(text):
    assert load(f"{text}: {text}") == {text: text}


def test_yaml_types_what_json_does():
    loaded = load("1: [true, False, null, ~, -2, 1.5, 1e3, '1', !!str 2]")
    assert repr(loaded) == repr({"1": [True, False, None, None, -2, 1.5, 1000.0, "1", "2"]})


def test_yaml_merges_defaults():
    assert load("a: &a {x: 1, y: 1}\nb: {x: 2, <<: *a}")["b"] == {"x": 2, "y": 1}


@pytest.mark.parametrize(
    ("text", "filename", "line", "words"),
    [
        ("a: 1\na: 2", "s.yaml", 2, "'a' is repeated"),
        ("a: 1\n---\nb: 2", "s.yaml", 2, "second document"),
        ("a: 1\nb: c: d", "s.yaml", 2, "not valid YAML"),
        (f"a: {'x' * 100}\nb: \x1b", "s.yaml", 2, "control characters"),
        ("a: !!python/name:os.getcwd", "s.yaml", 1, "tag"),
        ("a: {{name}}", "s.yaml", 1, "key must be text"),
        ("a: &a [*a]", "s.yaml", 1, "anchor"),
        ("a: 1e999", "s.yaml", 1, "too large"),
        pytest.param(ALIAS_BOMB, "s.yaml", 8, "aliases", id="alias bomb"),
        pytest.param("[" * 100_000, "s.yaml", 1, "nest", id="deep yaml"),
        pytest.param("[" * 100_000, "s.json", None, "nested", id="deep json"),
        ('[{"a": 1},\n{"a": 1, "a": 2}]', "s.json", 2, "'a' is repeated"),
        ('{\n"a": 1,}', "s.json", 2, "comma"),
        ("// Cases\n[]", "s.json", 1, "no comments"),
        ("a:\xa01\nb: 2", "s.yaml", 2, "no-break space"),
        ('{"a": 1}\n{"a": 2}', "s.json", 2, ".jsonl"),
    ],
)
def test_bad_documents(text, filename, line, words):
    with pytest.raises(CaseFileError) as caught:
        load(text, filename)
    (problem,) = caught.value.problems
    assert problem.row == line
    assert words in problem.message


@pytest.mark.parametrize(
    ("text", "filename"),
    [
        ('[{"input.q": "a"},\n\n {"input.q": "b",\n"enabled": 2}]', "c.json"),
        ('{"input.q": "a\u2028"}\n\n{"input.q": "b", "enabled": 2}', "c.jsonl"),
        ("cases:\n- {input.q: a, requiredFacts: [x]}\n- input.q: b\n  enabled: 2", "c.yaml"),
    ],
)
def test_a_bad_record_is_placed_by_its_line(text, filename):
    error = refused(text, filename)
    assert places(error) == [(3, "enabled")]
    assert "line 3, key 'enabled'" in str(error)


def test_the_apis_read_only_fields_are_ignored_unless_mapped():
    record = {"id": 7, "workflowId": 1, "createdAt": "x", "inputPayload": {"q": 1}, "name": "a"}
    assert cases_from_records([record], source="body")[0].case.name == "a"
    del record["name"]
    assert cases_from_records([record], source="body", columns={"id": "name"})[0].case.name == "7"


def test_records_are_not_modified():
    records = [{"inputPayload": {"a": 1}, "input.b": 2}]
    before = copy.deepcopy(records)
    assert cases_from_records(records, source="body")[0].case.input_payload == {"a": 1, "b": 2}
    assert records == before


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ({"input.q": "a"}, [(None, None)]),
        ([], [(None, None)]),
        ([{"input.q": "a"}, "b", {1: 2}], [(2, None), (3, None)]),
        ([{"input.q": "a", "expcted": 1}] * 3, [(1, "expcted")]),
        ([{"input.q": "a", "taskType": "\0"}], [(1, "taskType")]),
    ],
)
def test_bad_records(records, expected):
    with pytest.raises(CaseFileError) as caught:
        cases_from_records(records, source="body")
    assert places(caught.value) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_decode_text(encoding):
    assert decode_text("Größe “5 €”\r\nb\r".encode(encoding), filename="p") == "Größe “5 €”\nb\n"


@pytest.mark.parametrize(
    ("text", "codec", "name"),
    [
        ("Où est ma commande ? Je voudrais être remboursé.", "cp1252", "Windows-1252"),
        ("Где мой заказ? Я жду его уже две недели.", "cp1251", "Windows-1251"),
        ("注文した商品がまだ届いていません。いつ届きますか。", "cp932", "Shift_JIS"),
        ("我的订单还没有到，请问什么时候可以发货？", "gb18030", "GB18030"),
        ("주문한 상품이 아직 도착하지 않았습니다. 언제 오나요?", "cp949", "Windows-949"),
        ("Где мой заказ?", "utf-8", None),
        ("Где мой заказ?", "utf-32", None),
        ("Plain text with one \x1b in it. " + "More words. " * 10, "ascii", None),
    ],
)
def test_a_code_page_is_read_and_named(text, codec, name, caplog):
    entries = read(f"input.q\n{text}\n".encode(codec))
    assert entries[0].case.input_payload == {"q": text}
    assert entries.encoding == name
    assert (f"was read as {name}" in caplog.text) if name else not caplog.text


def test_a_late_accent_is_read():
    entries = read("input.q\n" + "x" * 300_000 + "\nGröße\n")
    assert entries[-1].case.input_payload == {"q": "Größe"}


@pytest.mark.parametrize("filename", ["c.csv", "c.jsonl", "c.json", "c.yaml"])
@pytest.mark.parametrize("data", ["é\n".encode() + b"\xe9", "a\nb".encode("utf-16")[:-1]])
def test_damaged_text_is_refused_by_its_line(data, filename):
    assert "line 2: The text is damaged" in str(refused(data, filename))


@pytest.mark.parametrize("bad_byte", [b"\xe9", b"\x92"])
@pytest.mark.parametrize("plain_rows", [0, 200])
@pytest.mark.parametrize(
    "phrase", ["remboursé", "Größe", "não há", "iade edilmiştir", "да", "退款已发放", "👍"]
)
def test_utf_8_with_one_bad_byte_is_not_read_as_a_code_page(phrase, plain_rows, bad_byte):
    plain = "".join(f"Where is order {number}?\n" for number in range(plain_rows))
    data = b"input.q\nIt" + bad_byte + f"s late.\n{plain}{phrase}\n".encode()
    assert "line 2: The text is damaged" in str(refused(data))


@pytest.mark.parametrize(
    ("phrase", "codec"),
    [("remboursé", "cp1252"), ("возврат денег", "cp1251"), ("我的订单在哪里？", "gb18030")],
)
def test_one_phrase_among_english_lines_is_read_in_its_code_page(phrase, codec):
    plain = "".join(f"Where is order {number}?\n" for number in range(200))
    assert phrase in decode_text(f"{plain}{phrase}\n".encode(codec), filename="cases.csv")


def test_a_binary_file_is_refused():
    assert "not a text file" in str(refused(workbook([["input.q"], ["a"]]), "cases.csv"))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ('[{"input.q": "a"},\n{"input.q": "b", "input.q": "c"}]', 2, "is repeated"),
        ('{"cases": [{"input.q": "a"},\n{"input.q": NaN}]}', 2, "NaN"),
        ('[{"input.q": "a"}\n{"input.q": "b"}]', 2, "not valid JSON"),
        ('{"cases": [{"input.q": "a"}], "cases": []}', None, "'cases', 'cases'"),
        ('{"cases": [{"input.q": "a"}], "more": [{}]}', None, "one list of cases"),
    ],
)
def test_a_json_list_is_read_strictly(text, line, words):
    (problem,) = refused(text, "c.json").problems
    assert problem.row == line
    assert words in problem.message


@pytest.mark.parametrize("file_format", ["csv", "tsv", "jsonl"])
def test_a_large_file_is_never_whole_in_memory(file_format, tmp_path, monkeypatch):
    monkeypatch.setattr("evaluation.common.sequences.MEMORY_BYTES", 10_000)
    texts = [f"{number} {'word ' * 1_000}" for number in range(400)] + ["Größe"]
    cases = cases_from_records([{"name": t[:4], "input.q": t} for t in texts], source="")
    path = tmp_path / f"cases.{file_format}"
    path.write_bytes(write_cases(cases, file_format=file_format))
    tracemalloc.start()
    try:
        entries = read_cases(path)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < path.stat().st_size / 2
    assert [entry.case.input_payload["q"] for entry in entries] == texts


def test_the_extension_and_the_sheet_must_fit():
    assert ".xlsx" in str(refused("input.q\na", "cases.xls"))
    assert "has sheets" in str(refused("input.q\na", sheet="One"))


PIECES = [*"[]{}\",;:\t\r\n -&*!<#'\\0\0\xff", "input.q", "name", "cases", "enabled", "sep="]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.binary() | st.lists(st.sampled_from(PIECES)).map(lambda p: "".join(p).encode("latin-1")))
def test_any_bytes_give_cases_or_a_case_file_error(data):
    for file_format in FORMATS:
        try:
            outcome = read(data, f"cases.{file_format}")
        except CaseFileError as error:
            outcome = str(error).encode()
        assert outcome
