"""A journal's lines: one JSON object each, with its kind under `event`.

    suite     the workflow and the experiment; followed by a `case` for each of its cases
    held      in place of those: the batch or the run that a worker could not write to
    answer, judgement, result, modelVersion    what the engine recorded
    end       how the run ended, and the verdict that its command gave, if that is known
    snapshot  only in a push, after the end: its baseline; followed by a `snapshotCase` for each

A journal can outlast an upgrade, so a release must read the formats of those before it.
"""

import json
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from evaluation.calls.pieces import pack, unpack
from evaluation.checks import CheckResult
from evaluation.checks.judge import Judgement
from evaluation.common.text import clean_text
from evaluation.engine.run import Judged, Run, Scored
from evaluation.scoring.answer import Answer
from evaluation.scoring.result import Result

FORMAT = 2  # An answer of format 1 has no `steps`.
RUN_EVENTS = ("answer", "judgement", "result")

Event = dict[str, Any]
_ENCODER = json.JSONEncoder(separators=(",", ":"))


def event(kind: str, /, **fields: Any) -> Event:
    return {"event": kind, "time": time.time(), **fields}


def answer_event(run: Run) -> Event:
    assert run.answer is not None
    answer, kept = run.answer.as_dict(), run.request is None
    fields = event("answer", case=run.key, repeat=run.repeat, answer=answer, kept=kept)
    if run.answer.model_calls:
        fields["calls"], fields["pieces"] = pack(run.answer.model_calls)
    return fields


def answer_events(runs: Iterable[Run]) -> Iterator[Event]:
    """Each answer, with any judgements that it has from an earlier run."""
    for run in runs:
        yield answer_event(run)
        for question, judgement in run.judgements.items():
            yield judgement_event(Judged(run, question, judgement))


def judgement_event(judged: Judged) -> Event:
    run, question, judgement = judged
    # A function's grade is in the result of its check.
    said = {name: value for name, value in vars(judgement).items() if name != "grade"}
    return event("judgement", case=run.key, repeat=run.repeat, question=question, judgement=said)


def result_event(scored: Scored) -> Event:
    run, result = scored
    return event(
        "result",
        case=run.key,
        repeat=run.repeat,
        status=result.status,
        score=str(result.score),
        reasons=result.failure_reasons,
        checks=[check.as_fields() for check in result.check_results],
        critical=result.critical_failure,
        output=result.parsed_output,
        calls=result.calls_reported,
    )


def end_event(status: str, reasons: Iterable[str], said: Mapping[str, Any] | None) -> Event:
    """A reason may quote a file's name, which need not be valid Unicode."""
    return event("end", status=status, reasons=[*map(clean_text, reasons)], verdict=said)


def answer_of(event: Event) -> Answer:
    answer = Answer.from_dict(event["answer"])
    if "calls" not in event:
        return answer
    return replace(answer, model_calls=unpack(event["calls"], event["pieces"]))


def judgement_of(event: Event) -> Judgement:
    return Judgement(**event["judgement"])


def result_of(event: Event) -> Result:
    return Result(
        status=event["status"],
        score=Decimal(event["score"]),
        failure_reasons=event["reasons"],
        check_results=[CheckResult.of(check) for check in event["checks"]],
        critical_failure=event["critical"],
        parsed_output=event["output"],
        calls_reported=event.get("calls"),
    )


def encode(events: Iterable[Mapping[str, Any]]) -> bytes:
    return "".join(f"{_ENCODER.encode(event)}\n" for event in events).encode()


def read_events(path: Path, offset: int = 0) -> Iterator[tuple[Event, int]]:
    """Yields each event with the offset of the next. Half a line at the end is left for later."""
    with path.open("rb") as stream:
        stream.seek(offset)
        for line in stream:
            if not line.endswith(b"\n"):
                return
            offset += len(line)
            yield json.loads(line), offset
