"""A label says whether an answer is good. This module reads files of them."""

from collections.abc import Iterator
from enum import StrEnum
from functools import lru_cache
from typing import IO, Annotated, Any, NamedTuple

from evaluation.casefiles import CaseFileError, Problem
from evaluation.casefiles.cells import PARSERS, CellError
from evaluation.casefiles.columns import squash
from evaluation.casefiles.encoding import unify_line_ends
from evaluation.casefiles.entries import is_blank
from evaluation.casefiles.problems import MAX_PROBLEMS, quote, refusal
from evaluation.casefiles.reading import read_records
from evaluation.cases.case import name_key
from evaluation.common import jsontext
from evaluation.common.digests import short_digest
from evaluation.common.errors import InvalidInput, suggest
from evaluation.common.specs import Spec, about, fields_of, not_blank
from evaluation.common.values import nfc
from evaluation.scoring.answer import Answer

_MARKS = {"pass": True, "passed": True, "fail": False, "failed": False, "1.0": True, "0.0": False}
# Ignoring a misspelt rawOutput would give its label to another answer.
_NEAR_MISS = 0.8


class GivenIn(StrEnum):
    QUEUE = "QUEUE"
    REVIEW = "REVIEW"


def _transcript_rule(turns: list[dict[str, Any]]) -> Iterator[str]:
    try:
        Answer.from_dict({"raw_output": "", "transcript": turns})
    except InvalidInput as error:
        yield from error.fields["transcript"]


class Label(Spec, frozen=True):
    """Whether one answer to a case is good."""

    case_name: Annotated[str, about("The case, ignoring letter case.", rule=not_blank)]
    passed: Annotated[bool, about("Whether the answer is good.")]
    raw_output: Annotated[str | None, about("The answer. By default, it is the report's.")] = None
    repeat: Annotated[
        int | None, about("Which of the report's answers is meant, counted from 0.", ge=0)
    ] = None
    given_in: Annotated[
        GivenIn | None,
        about(
            "`QUEUE` for a label from the random queue, and `REVIEW` for one whose answer was not "
            "drawn at random."
        ),
    ] = None
    input_digest: Annotated[
        str | None, about("Written by `pull`, so that the label ends when the input changes.")
    ] = None
    transcript: Annotated[
        list[dict[str, Any]] | None,
        about("Written by `pull`, for an answer that called tools.", rule=_transcript_rule),
    ] = None

    @property
    def answer(self) -> Answer:
        return Answer.from_dict({"raw_output": self.raw_output, "transcript": self.transcript})


class Labels(NamedTuple):
    """Labels with their lines, and what messages call the place that they came from."""

    numbered: list[tuple[int | None, Label]]
    source: str = ""
    unit: str = "line"
    blank: int = 0
    """How many rows had no verdict yet."""


def plain_text(raw_output: str) -> str:
    """Spreadsheets and editors change line ends and the space around a text."""
    return nfc(unify_line_ends(raw_output).strip())


def answer_key(case_name: str, input_digest: str, raw_output: str, transcript: Any) -> str:
    """Identifies an answer by what was asked and said, in any run and under any checks."""
    said = [plain_text(raw_output), transcript or None]
    return short_digest([name_key(case_name), input_digest, *said])


def read_labels(source: IO[bytes] | bytes, *, filename: str) -> Labels:
    """Reads any kind of file that can hold cases, or raises CaseFileError with its faults."""
    unit, records = read_records(source, filename=filename, keys=fields_of(Label))
    numbered: list[tuple[int | None, Label]] = []
    problems, blank, reported = list[Problem](), 0, set[str]()
    for line, record in records:
        if not isinstance(record, dict):
            shape = 'A label must be an object, such as {"caseName": "late", "passed": true}.'
            problems.append(Problem(line, None, shape))
        elif faults := dict(_key_faults(tuple(map(str, record)), unit == "row")):
            problems += [Problem(line, key, faults[key]) for key in faults if key not in reported]
            reported.update(faults)
        else:
            fields = {_OURS[squash(k)]: v for k, v in record.items() if squash(str(k)) in _OURS}
            if "passed" in fields and is_blank(fields["passed"]):
                blank += 1
                continue
            try:
                numbered.append((line, Label.from_fields(_typed(fields, is_row=unit == "row"))))
            except InvalidInput as error:
                problems += [Problem(line, key, " ".join(m)) for key, m in error.fields.items()]
        if len(problems) >= MAX_PROBLEMS:
            break
    if problems:
        raise CaseFileError(filename, problems, unit)
    if not numbered:
        raise refusal(
            filename, "It has no label. Each needs a caseName, and passed: true or false."
        )
    return Labels(numbered, filename, unit, blank)


_OURS = {squash(key): key for key in fields_of(Label)}


@lru_cache(maxsize=256)
def _key_faults(keys: tuple[str, ...], is_row: bool) -> tuple[tuple[str, str], ...]:
    """Other keys, such as a reviewer's notes, are the user's own."""
    known = [_OURS[squash(key)] for key in keys if squash(key) in _OURS]
    absent = [key for key in ("caseName", "passed", "rawOutput") if key not in known]
    faults = {key: "It is given twice. Keep one." for key in known if known.count(key) > 1}
    for key in keys:
        if squash(key) not in _OURS and (hint := suggest(key, absent, cutoff=_NEAR_MISS)):
            faults[key] = f"This name is not known.{hint}"
    if is_row and not faults:
        missing = (key for key in absent if key != "rawOutput")
        faults = dict.fromkeys(missing, "The table has no such column. Add it, or rename one.")
    return tuple(faults.items())


def _typed(fields: dict[str, Any], *, is_row: bool) -> dict[str, Any]:
    """A table's cells are all text, and scripts write numbers for names and data for answers."""
    typed = {key: value for key, value in fields.items() if not (is_row and is_blank(value))}
    if type(typed.get("caseName")) is int:
        typed["caseName"] = str(typed["caseName"])
    if not isinstance(typed.get("rawOutput"), str | None):
        typed["rawOutput"] = jsontext.dumps(typed["rawOutput"])
    if "passed" in typed:
        typed["passed"] = _mark(str(typed["passed"]))
    for key in ("repeat", "transcript"):
        if is_row and key in typed:
            try:
                typed[key] = PARSERS["json"](typed[key])
            except CellError as error:
                raise InvalidInput({key: [str(error)]}) from None
    return typed


def _mark(text: str) -> bool:
    if (mark := _MARKS.get(text.strip().lower())) is not None:
        return mark
    try:
        return bool(PARSERS["boolean"](text))
    except CellError:
        raise InvalidInput(
            {"passed": [f"{quote(text)} is no verdict. Write true or false."]}
        ) from None
