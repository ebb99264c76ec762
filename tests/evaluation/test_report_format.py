import difflib
import json

import pytest

from evaluation import ReportError, load_report
from evaluation.experiments.experiment import Experiment
from evaluation.reports.format import dump_report
from evaluation.reports.report import Report
from tests.evaluation.builders import PASS, batch, folded

LINES = "You answer questions about orders.\n\nBe brief.\nNever promise a refund.\n"
TOOL = {"name": "find_order", "description": "Finds an order.", "parameters": {"type": "object"}}


def report(**prompt):
    fields = {"version": "v1", "modelName": "m", "promptText": LINES, "systemPrompt": LINES}
    return Report("r", "1", Experiment.of(fields | {"tools": [TOOL]} | prompt), batch(folded(PASS)))


@pytest.mark.parametrize(
    ("edit", "line"),
    [
        ({"promptText": LINES.replace("brief", "kind")}, '"Be kind.\\n",'),
        ({"systemPrompt": LINES.replace("brief", "kind")}, '"Be kind.\\n",'),
        ({"tools": [TOOL | {"description": "Finds it."}]}, '"description": "Finds it.",'),
    ],
)
def test_an_edit_to_one_line_of_the_prompt_changes_that_line_and_the_checksum(edit, line):
    sides = (dump_report(each).splitlines() for each in (report(), report(**edit)))

    added = [each[1:].strip() for each in difflib.ndiff(*sides) if each.startswith("+")]

    assert [each for each in added if not each.startswith('"checksum"')] == [line]


@pytest.mark.parametrize(
    "text", [LINES, "One line.", "One.\n", "\n\na\r\nb\u2028c\x0bd  \n\n", "a\nb"]
)
def test_a_prompt_is_read_back_exactly(tmp_path, text):
    path = tmp_path / "r.json"
    path.write_text(dump_report(report(promptText=text)), encoding="utf-8")

    assert load_report(path).experiment == report(promptText=text).experiment
    assert "".join(json.loads(path.read_bytes())["promptVersion"]["promptText"]) == text


def test_an_edited_line_of_the_prompt_fails_the_checksum(tmp_path):
    path = tmp_path / "r.json"
    path.write_text(dump_report(report()).replace("Be brief", "Be kind", 1))

    with pytest.raises(ReportError, match="fails its checksum"):
        load_report(path)
