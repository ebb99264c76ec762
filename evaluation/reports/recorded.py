"""Runs as an answers file holds them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from evaluation.checks import CheckResult
from evaluation.checks.judge import Judgement
from evaluation.checks.judged import judgements_in
from evaluation.common import jsontext
from evaluation.common.digests import digest, short_digest
from evaluation.common.spool import Spool
from evaluation.scoring.answer import Answer
from evaluation.scoring.result import PENDING, Result
from evaluation.scoring.transcript import Transcript, reported


@dataclass(frozen=True, slots=True)
class RecordedRun:
    """One line of an answers file. An answer produced elsewhere has only the first two fields."""

    case_name: str
    answer: Answer
    repeat: int | None = None
    result: Result | None = None
    request_digest: str | None = None
    """Of the prompt and settings that produced the answer."""
    judge_version: str | None = None
    """Of the judge whose judgements are in the result."""

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> "RecordedRun":
        """From a line that was validated. Any key but `caseName` may be missing or null."""
        get, result = fields.get, None
        if get("status") or get("checkResults") or get("failureReasons"):
            result = Result(
                status=get("status") or PENDING,
                score=Decimal(str(get("score") or 0)),
                failure_reasons=get("failureReasons") or [],
                check_results=[CheckResult.from_fields(each) for each in get("checkResults") or ()],
            )
        raw_output, transcript = reported(get("rawOutput"), get("toolCalls") or ())
        answer = Answer(
            raw_output=raw_output,
            transcript=get("transcript") or transcript,
            error=get("error"),
            cut_off=bool(get("cutOff")),
            refused=bool(get("refused")),
            latency_ms=get("latencyMs"),
            input_tokens=get("inputTokens"),
            output_tokens=get("outputTokens"),
            cached_input_tokens=get("cachedInputTokens"),
            model_version=get("modelVersion"),
            before_redaction=get("beforeRedaction"),
        )
        versions = get("requestDigest"), get("judgeVersion")
        return cls(fields["caseName"], answer, get("repeat"), result, *versions)

    def as_fields(self) -> dict[str, Any]:
        answer, result = self.answer, self.result
        checks = result.check_results if result else ()
        rare = {
            "cachedInputTokens": answer.cached_input_tokens,
            "modelVersion": answer.model_version,
            "beforeRedaction": answer.before_redaction,
            "transcript": answer.transcript,
        }
        return {
            "caseName": self.case_name,
            "repeat": self.repeat,
            "status": result.status if result else None,
            "score": float(result.score) if result else None,
            "rawOutput": answer.raw_output,
            "error": answer.error,
            "cutOff": answer.cut_off,
            "refused": answer.refused,
            "failureReasons": list(result.failure_reasons) if result else [],
            "checkResults": [check.as_fields(details=True) for check in checks],
            "latencyMs": answer.latency_ms,
            "inputTokens": answer.input_tokens,
            "outputTokens": answer.output_tokens,
            "requestDigest": self.request_digest,
            "judgeVersion": self.judge_version,
            **{key: value for key, value in rare.items() if value is not None},
        }

    def judgements(self, judge_version: str) -> dict[str, Judgement]:
        """What that judge decided, by question, so that it need not be asked again."""
        if not self.result or self.judge_version != judge_version:
            return {}
        return judgements_in(self.result.check_results)


class RecordedRuns:
    """Kept on disk when they are many. They come back in the order of their cases' names."""

    def __init__(self, runs: Iterable[RecordedRun] = ()) -> None:
        self._spool = Spool()
        self._places: dict[str, tuple[int, ...]] = {}
        for run in runs:
            self.add(run)

    def __len__(self) -> int:
        return len(self._spool)

    def __iter__(self) -> Iterator[RecordedRun]:
        return (run for name in sorted(self._places) for run in self.of_case(name))

    def add(self, run: RecordedRun) -> None:
        place = self._spool.append(run.as_fields())
        self._places[run.case_name] = (*self._places.get(run.case_name, ()), place)

    def of_case(self, name: str) -> list[RecordedRun]:
        return [RecordedRun.from_fields(fields) for fields in self._fields(name)]

    def lines(self) -> Iterator[bytes]:
        return (line(fields) for name in sorted(self._places) for fields in self._fields(name))

    def digest(self) -> str:
        every = (self._spool[place] for place in range(len(self)))
        return answers_digest(
            (run["caseName"], run["repeat"], run["rawOutput"], run.get("transcript"))
            for run in every
        )

    def _fields(self, name: str) -> list[dict[str, Any]]:
        found = [self._spool[place] for place in self._places.get(name, ())]
        return sorted(found, key=lambda fields: fields["repeat"] or 0)


def line(fields: Mapping[str, Any]) -> bytes:
    return f"{jsontext.dumps(fields)}\n".encode()


def answers_digest(answers: Iterable[tuple[str, int | None, str | None, Transcript | None]]) -> str:
    """From each run's case name, repeat, raw output and transcript, in any order."""
    return short_digest(sorted(digest(each if each[3] else each[:3]) for each in answers))
