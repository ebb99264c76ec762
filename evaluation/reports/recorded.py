"""Runs as an answers file holds them: one line for each, which `AnswerLine` specifies."""

import sys
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Annotated, Any

import msgspec

from evaluation.checks import CheckResult
from evaluation.checks.judge import Judgement
from evaluation.checks.judged import judgements_in
from evaluation.checks.result import is_check_result
from evaluation.common import jsontext
from evaluation.common.digests import digest, short_digest
from evaluation.common.errors import InvalidInput
from evaluation.common.jsontext import check_storable
from evaluation.common.sequences import Spool
from evaluation.common.specs import Spec, about, fields_of
from evaluation.common.withheld import withheld_transcript
from evaluation.experiments.settings import MAX_NAME
from evaluation.reports.calls import CallStore
from evaluation.reports.judgements import Arrivals, read_judgements, stored_judgements
from evaluation.scoring.answer import DAMAGED, Answer, Count
from evaluation.scoring.result import PENDING, Result
from evaluation.scoring.transcript import Transcript
from providers import ToolCall

_NO_RESULT = Result(PENDING)
_GIVE_AN_ANSWER = ("rawOutput", "error", "toolCalls")


@dataclass(frozen=True, slots=True)
class RecordedRun:
    """An answer with its result. An answer produced elsewhere has only the first two fields."""

    case_name: str
    answer: Answer
    repeat: int | None = None
    result: Result | None = None
    request_digest: str | None = None
    """A digest of the prompt and the settings that produced the answer."""
    judge_version: str | None = None
    """The version of the judge whose judgements are in the result."""
    call_names: Sequence[str] = ()
    """What its line calls its answer's `model_calls`, which are in the calls file."""
    other_judgements: Mapping[str, Judgement] = field(default_factory=dict)
    """By question, what that judge said of it beside a baseline's, or before it had a result."""

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> "RecordedRun":
        """Reads a line that was validated before."""
        return AnswerLine.of(fields).run()

    def as_fields(self) -> dict[str, Any]:
        result = self.result or _NO_RESULT
        line = AnswerLine(
            self.case_name,
            self.repeat,
            result.status if self.result else None,
            float(result.score) if self.result else None,
            failure_reasons=list(result.failure_reasons),
            check_results=[check.as_fields(details=True) for check in result.check_results],
            request_digest=self.request_digest,
            judge_version=self.judge_version,
            other_judgements=stored_judgements(self.other_judgements),
            recorded_calls=list(self.call_names) or None,
            **self.answer.as_dict(),
        )
        pairs = zip(LINE_KEYS, msgspec.structs.astuple(line), strict=True)
        return {key: value for key, value in pairs if value is not None or key in _ALWAYS_WRITTEN}

    def judgements(self, judge_version: str) -> dict[str, Judgement]:
        """Gives that judge's decisions by question, so that it need not be asked again."""
        if self.judge_version != judge_version:
            return {}
        decided = {key: each for key, each in self.other_judgements.items() if each.is_decided}
        return judgements_in((self.result or _NO_RESULT).check_results) | decided

    def with_arrivals(self, arrivals: Arrivals) -> "RecordedRun":
        run = self
        for each in arrivals.of(self.case_name, self.repeat):
            judge = each.judge_version
            known = run.judgements(judge) | read_judgements(each.judgements)
            run = replace(run, result=None, judge_version=judge, other_judgements=known)
        return run


class AnswerLine(Spec, frozen=True, forbid_unknown_fields=True):
    """One line of an answers file or an outputs file, with its keys in the order of writing."""

    case_name: str
    repeat: Count | None = None
    status: str | None = None
    score: float | None = None
    raw_output: str | None = None
    error: str | None = None
    cut_off: bool | None = None
    refused: bool | None = None
    failure_reasons: list[str] | None = None
    check_results: list[dict[str, Any]] | None = None
    latency_ms: Count | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    request_digest: str | None = None
    judge_version: str | None = None
    # The keys from here on are written only when they have a value.
    cached_input_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    hour_cache_write_tokens: Count | None = None
    model_version: Annotated[str, about("The model's weights.", max_length=MAX_NAME)] | None = None
    before_redaction: dict[str, bool] | None = None
    transcript: list[dict[str, Any]] | None = None
    steps: list[dict[str, Any]] | None = None
    recorded_calls: list[str] | None = None
    other_judgements: dict[str, Any] | None = None
    tool_calls: list[Any] | None = None
    """Only a script writes this: the calls that were made elsewhere, in any dialect's spelling."""

    @classmethod
    def read(cls, given: Any) -> RecordedRun:
        """Validates a line, and raises InvalidInput with its faults."""
        if not isinstance(given, dict):
            raise InvalidInput(
                {"": ['Write an object such as {"caseName": "…", "rawOutput": "…"}.']}
            )
        # A file may have 100,000 lines, so only a faulty one is gone through key by key.
        with suppress(ValueError):
            line = msgspec.convert(given, cls)
            if not any(line.conflicts(())):
                return line.run()
        return cls.from_fields(given).run()

    def conflicts(self, faulty: Container[str]) -> Iterator[tuple[str, str]]:
        explained = self.error or self.tool_calls or any(k in faulty for k in _GIVE_AN_ANSWER)
        if self.raw_output is None and not explained:
            yield "rawOutput", "Is missing. Give the model's answer as a string."
        if not all(map(is_check_result, self.check_results or ())):
            yield "checkResults", DAMAGED
        nested = {"toolCalls": self.tool_calls, "transcript": self.transcript, "steps": self.steps}
        for key, value in nested.items():
            try:
                check_storable(value)
            except jsontext.JsonError as error:
                yield key, str(error)

    def run(self) -> RecordedRun:
        result, fields = None, msgspec.structs.asdict(self)
        if self.status or self.check_results or self.failure_reasons:
            result = Result(
                status=self.status or PENDING,
                score=Decimal(str(self.score or 0)),
                failure_reasons=self.failure_reasons or [],
                check_results=list(map(CheckResult.of, self.check_results or ())),
            )
        if self.tool_calls is not None:
            calls = list(map(ToolCall.of, self.tool_calls))
            reported = Answer.reported(self.raw_output, calls).as_dict()
            fields["raw_output"] = reported["raw_output"]
            if not self.transcript:
                fields["transcript"] = reported["transcript"]
                fields["steps"] = self.steps or reported["steps"]
        more = self.request_digest, self.judge_version, self.recorded_calls or ()
        answer, others = Answer.from_dict(fields), read_judgements(self.other_judgements)
        return RecordedRun(
            self.case_name, answer, self.repeat, result, *more, other_judgements=others
        )


LINE_KEYS = tuple(fields_of(AnswerLine))
_ALWAYS_WRITTEN = set(LINE_KEYS[: LINE_KEYS.index("cachedInputTokens")])


class RecordedRuns:
    """Runs that are kept on disk when they are many, and come back in the order of case names."""

    def __init__(self, runs: Iterable[RecordedRun] = (), calls: CallStore | None = None) -> None:
        self._calls = CallStore() if calls is None else calls
        self._spool = Spool()
        self._places: dict[str, tuple[int, ...]] = {}
        for run in runs:
            self.add(run)

    def __len__(self) -> int:
        return len(self._spool)

    def __iter__(self) -> Iterator[RecordedRun]:
        return (run for name in self.case_names() for run in self.of_case(name))

    def add(self, run: RecordedRun) -> None:
        if calls := run.answer.model_calls:
            run = replace(run, call_names=self._calls.add(calls))
        place = self._spool.append(run.as_fields())
        name = sys.intern(run.case_name)  # the reports of the same cases share it
        self._places[name] = (*self._places.get(name, ()), place)

    def case_names(self) -> list[str]:
        return sorted(self._places)

    def of_case(self, name: str) -> list[RecordedRun]:
        runs = map(RecordedRun.from_fields, self._fields(name))
        return [with_calls(run, self._calls) if run.call_names else run for run in runs]

    def lines(self) -> Iterator[bytes]:
        return (line(fields) for name in self.case_names() for fields in self._fields(name))

    @property
    def has_calls(self) -> bool:
        return bool(self._calls)

    def call_lines(self) -> Iterator[bytes]:
        every = (fields for name in self.case_names() for fields in self._fields(name))
        return self._calls.lines(name for run in every for name in run.get("recordedCalls", ()))

    def digest(self, *, real_tools: bool = False) -> str:
        every = (self._spool[place] for place in range(len(self)))
        answers = ((r["caseName"], r["repeat"], r["rawOutput"], r.get("transcript")) for r in every)
        return answers_digest(answers, real_tools=real_tools)

    def _fields(self, name: str) -> list[dict[str, Any]]:
        found = [self._spool[place] for place in self._places.get(name, ())]
        return sorted(found, key=lambda fields: fields["repeat"] or 0)


def with_calls(run: RecordedRun, store: CallStore) -> RecordedRun:
    calls = store.calls(run.call_names)
    return replace(run, answer=replace(run.answer, model_calls=calls), call_names=())


def line(fields: Mapping[str, Any]) -> bytes:
    return f"{jsontext.dumps(fields)}\n".encode()


def answers_digest(
    answers: Iterable[tuple[str, int | None, str | None, Transcript | None]], *, real_tools: bool
) -> str:
    """Digests each run's case name, repeat, raw output and transcript, whatever their order.

    The results of `real_tools` count by their marks, so a baseline has the digest of its report.
    """
    if real_tools:
        answers = ((*each[:3], withheld_transcript(each[3] or ())) for each in answers)
    return short_digest(sorted(digest(each if each[3] else each[:3]) for each in answers))
