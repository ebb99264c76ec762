import pytest

from evaluation.casefiles import CaseFileError, parse_mapping

from .support import identities, places, read, refused

MAPPING = {"text": "input.message", "label": "expected.intent"}


def test_cells_are_text_unless_typed():
    (entry,) = read(
        "taskType,enabled,input.id,expected.code,expected.n:number,expected.ok:boolean,"
        "expected.none:json,expected.tags:list,expected.blank\n"
        'triage,No, 007 , 1e3 ,1e3,TRUE,null,"a\nb",\n'
    )
    assert (entry.task_type, entry.enabled) == ("triage", False)
    assert entry.case.input_payload == {"id": " 007 "}
    assert entry.case.expected_output == {
        "code": "1e3",
        "n": 1000,
        "ok": True,
        "none": None,
        "tags": ["a", "b"],
    }


def test_what_the_file_does_not_say_is_none():
    (entry,) = read("input.q,taskType,enabled\nHi,,\n")
    assert (entry.task_type, entry.enabled) == (None, None)


def test_keys_keep_their_case_unless_the_header_was_recased(caplog):
    (entry,) = read("input.SKU,INPUT.orderId,Input.OrderNo\n1,2,3\n")
    assert list(entry.case.input_payload) == ["SKU", "orderId", "OrderNo"]
    assert not caplog.text
    (entry,) = read("INPUT.ORDERID\n1\n")
    assert list(entry.case.input_payload) == ["orderid"]
    assert "read 'INPUT.ORDERID' as 'input.orderid'" in caplog.text


def test_a_foreign_table_is_mapped():
    (entry,) = read("ID;Text ;label\n1;Hi, you, there;greet\n", columns={**MAPPING, "id": "ignore"})
    assert entry.case.input_payload == {"message": "Hi, you, there"}
    assert entry.case.expected_output == {"intent": "greet"}


def test_an_unmapped_column_shows_how_to_map_it():
    error = refused("text,label\nHi,greet\n")
    assert places(error) == [(1, "text"), (1, "label")]
    assert "--map text=input.text" in error.problems[0].message
    assert "--map text=ignore" in error.problems[0].message


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({**MAPPING, "gone": "ignore"}, "is not in the file"),
        ({**MAPPING, "label": "expectd.intent"}, "Did you mean 'expected.intent'?"),
        ({**MAPPING, "label": "input.message"}, "Another column"),
        ({**MAPPING, "text": "ignore"}, "No column holds the input"),
    ],
)
def test_bad_mappings(columns, words):
    (problem,) = refused("text,label\nHi,greet\n", columns=columns).problems
    assert words in problem.message


def test_parse_mapping():
    assert parse_mapping(["text = input.message", "a=b=ignore"]) == {
        "text": "input.message",
        "a=b": "ignore",
    }
    with pytest.raises(CaseFileError, match="has 3 problems"):
        parse_mapping(["text", "text=", "a=name", "a=ignore"])


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("", (None, None), "no cases"),
        ("```csv\ninput.q\na\n```", (None, None), "code fence"),
        ("input.q\n", (None, None), "no cases"),
        ("input.q,requiredFact\na,b", (1, "requiredFact"), "Did you mean 'requiredFacts'?"),
        ("input.q,expected.n:numbr\na,1", (1, "expected.n:numbr"), "not a type"),
        ('input.q,expected.n:number\na,"1,234"', (2, "expected.n:number"), "'1,234'"),
        ("input.q,expected.n:number\na,1e999", (2, "expected.n:number"), "too large"),
        ("input.q;expected.n:number\na;1.234", (2, "expected.n:number"), "ambiguous"),
        ("input.q,expected.a\na,#N/A", (2, "expected.a"), "spreadsheet's error"),
        ("input.q,enabled\na,maybe", (2, "enabled"), "'maybe'"),
        ("input.q,forbiddenClaims\na,[x]", (2, "forbiddenClaims"), "JSON list"),
        ("inputPayload\n{a}", (2, "inputPayload"), "not valid JSON"),
        ('inputPayload,input.q\n"{""q"": 1}",2', (2, "input.q"), "given twice"),
        ("input.q,criticalExpectedFields\na,b", (2, "criticalExpectedFields"), "'b'"),
        (f"input.q,taskType\na,{'x' * 81}", (2, "taskType"), "80"),
        ("input.q,expected.a\n,b", (2, "input.q"), "no input"),
        ("input.q,expected.a\na\0,b", (2, "input.q"), "NUL"),
        ("name,input.q\nA,1\n\na ,2", (4, "name"), "also the name in row 2"),
        ("input.q,expected.a\nHi, you,b", (2, None), "'b', has no header"),
        ("input.q,expected.a\nHi, you,", (2, None), "this row has 3"),
        ("input.q,expected.a\nHi\nyou,b", (2, None), "this row has 1"),
        ('input.q,expected.a\na,b\n"c,d\ne,f', (3, None), "double quote"),
        ('input.q,expected.a\n"a,b\n"c",d', (2, None), "double quote"),
        ("a,b\ninput.q,expected.a,name\nz,b,", (1, None), "above the header"),
        ('input.q,enabled\n"a\nb",1\nc,2', (3, "enabled"), "Line 4 in an editor"),
    ],
)
def test_problems_name_the_place_and_the_cause(text, place, words):
    error = refused(text)
    assert places(error) == [place]
    assert words in error.problems[0].message


def test_the_message_lists_twenty_problems_in_eighty_columns():
    error = refused("input.q,enabled\n" + f"a,\x1b{'x' * 500}\n" * 25)
    lines = str(error).splitlines()
    assert lines[0] == "cases.csv has 25 problems:"
    assert lines[1].startswith("  row 2, column 'enabled':")
    assert lines[-1] == "  ... and 5 more."
    assert all(len(line) < 80 and line.isprintable() for line in lines)


def test_unquoted_tsv_may_begin_a_cell_with_a_quote():
    (entry,) = read('input.q\texpected.a\n"Hi" she said\tb\n', "cases.tsv")
    assert entry.case.input_payload == {"q": '"Hi" she said'}


def test_a_long_cell_is_read_whole():
    (entry,) = read("input.q\n" + "x" * 200_000)
    assert len(entry.case.input_payload["q"]) == 200_000


def test_generated_names_are_fixed_and_ignore_row_order_and_checks():
    rows = ["Where is it?,a", "Where is it?,b", "Where is it?,b", "你好,c"]
    forwards, backwards = (
        read("\n".join(["input.q,expected.a", *order])) for order in (rows, rows[::-1])
    )
    assert sorted(identities(forwards)) == sorted(identities(backwards))
    stem = read("input.q\nWhere is it?")[0].case.name
    assert stem == "where-is-it-3e9ecdea"
    assert {entry.case.name for entry in forwards[:3]} == {stem, f"{stem}-2", f"{stem}-3"}


def test_a_generated_name_avoids_a_written_one():
    stem = read("input.q\nHi")[0].case.name
    entries = read(f"name,input.q\n,Hi\n{stem.upper()},Hi")
    assert entries[0].case.name == f"{stem}-2"


def test_a_misspelt_header_is_not_taken_for_a_title_above_a_later_one():
    joined = "name,input.m,forbidenClaims\na,x,no\nb,y,no\n\nname,input.m,forbiddenClaims\nc,z,no\n"
    assert places(refused(joined)) == [(1, "forbidenClaims")]


def test_a_coloured_log_is_text():
    line = "\x1b[31mERROR\x1b[0m build failed"
    rows = "".join(f"{number},{line}\n" for number in range(50))
    assert read(f"name,input.log\n{rows}".encode(), "cases.csv")[0].case.input_payload == {
        "log": line
    }
