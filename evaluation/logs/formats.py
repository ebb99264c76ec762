"""Tells each record's format, and reads it into pieces of conversations."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import IO, Any

from evaluation.casefiles import CaseFileError
from evaluation.logs.payloads import asked_in, decoded, model_reply, reply_body, said_by
from evaluation.logs.pieces import BATCH, Feedback, Piece, Unusable
from evaluation.logs.records import read_records
from evaluation.logs.spans import read_spans
from providers import Message
from providers.wire.bodies import dig, model_of
from providers.wire.requests import read_tools

Record = Mapping[str, Any]
Reader = Callable[[Record], Iterator[Piece]]

_FEEDBACK_KEYS = ("feedback", "rating", "score", "thumbs")
_PAGE_KEYS = ("data", "runs", "traces")
_CASE_KEYS = {"inputPayload", "expectedOutput", "requiredFacts", "checks", "reference"}
_FIRST_LINES = 20
# A record can hold anything under any key, and one that is misshapen must not end the work.
_MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError, RecursionError)


def pieces_of(record: Record | None) -> tuple[str, list[Piece]]:
    """Gives the name of the record's format too, or raises `Unusable`."""
    if record is None:
        raise Unusable("no JSON object in UTF-8")
    try:
        if (known := _format_of(record)) is None:
            raise Unusable("no known format")
        pieces = list(known[1](record))
    except _MISSHAPEN:
        raise Unusable("a damaged record") from None
    if not any(piece.trace or (piece.asked and piece.asked.messages) for piece in pieces):
        raise Unusable("no messages")
    return known[0], pieces


def is_log(stream: IO[bytes], filename: str) -> bool:
    """Whether a file begins as a log does. A case's messages never end with a reply."""
    if re.search(r"(?i)\.(csv|tsv|xlsx|ya?ml)(\.gz)?$", filename):
        return False
    with suppress(CaseFileError):
        for _, record in islice(read_records(stream, filename), _FIRST_LINES):
            if record and record.keys() & {"cases", *_CASE_KEYS}:
                break
            with suppress(Unusable):
                name, (piece, *_) = pieces_of(record)
                turns = [*(piece.asked.messages if piece.asked else ()), *piece.said]
                has_input = any(key.startswith("input") for key in record or ())
                if name != "chat" or (turns[-1].role == "assistant" and not has_input):
                    return True
    return False


def _format_of(record: Record) -> tuple[str, Reader] | None:
    """The name of a record's format, and its reader."""
    keys = record.keys()
    if "custom_id" in keys and keys & {"body", "response"}:
        return "OpenAI Batch", _batch
    if "request" in keys and keys & {"response", "error"}:
        return "requests and responses", _exchange
    if "messages" in keys:
        return "chat", _chat
    if "conversations" in keys:
        return "ShareGPT", _chat
    if keys & {"resourceSpans", "resourceLogs", "batches"}:
        return "OpenTelemetry", read_spans
    if "run_type" in keys:
        return "LangSmith", _langsmith
    if _is_langfuse(record):
        return "Langfuse", _langfuse
    for key in _PAGE_KEYS:
        if (items := _objects(record.get(key))) and (found := _format_of(items[0])):
            return found[0], _page
    return None


def _page(record: Record) -> Iterator[Piece]:
    """An API lists its records under one key."""
    for item in (item for key in _PAGE_KEYS for item in _objects(record.get(key))):
        if found := _format_of(item):
            yield from found[1](item)


def _chat(record: Record) -> Iterator[Piece]:
    turns = record.get("messages") or record.get("conversations")
    asked = asked_in({**record, "messages": turns, "tools": decoded(record.get("tools"))})
    feedback = _feedback(record)
    if any(turn.get("weight") == 0 for turn in _objects(turns)[-1:]):
        feedback.append(("weight", False))  # fine-tuning is not to learn this reply
    reply = said_by(record.get("response"))
    yield Piece(id=_id(record), asked=asked, said=reply, model=asked.model, feedback=feedback)


def _exchange(record: Record) -> Iterator[Piece]:
    request = _body(decoded(record["request"]))
    said, body = _reply(record)
    yield Piece(
        id=_id(record) or _id(body),
        asked=asked_in(request) if _asks_a_model(request) else None,
        said=said,
        model=model_of(body),
        feedback=_feedback(record),
        reply_id=_id(body),
        follows=_text(dig(request, "previous_response_id")),
    )


def _asks_a_model(request: Any) -> bool:
    return isinstance(request, dict) and bool(request.keys() & {"messages", "input", "prompt"})


def _batch(record: Record) -> Iterator[Piece]:
    name = str(record["custom_id"])
    if "body" in record:
        if not _asks_a_model(record["body"]) or "embeddings" in str(record.get("url")):
            raise Unusable("no call to a chat model")
        yield Piece(BATCH + name, name, asked=asked_in(record["body"]))
    else:
        said, body = _reply(record)
        yield Piece(BATCH + name, name, said=said, model=model_of(body))


def _reply(record: Record) -> tuple[list[Message], Any]:
    body = reply_body(_body(record.get("response")))
    said = model_reply(body)
    if record.get("error") or dig(body, "error") or not said:
        raise Unusable("a call that gave no whole reply")
    return said, body


def _body(message: Any) -> Any:
    """A log may hold the whole HTTP message."""
    return decoded(dig(message, "body") or message)


def _langsmith(run: Record) -> Iterator[Piece]:
    is_call, is_root = run.get("run_type") == "llm", not run.get("parent_run_id")
    trace = _text(run.get("trace_id")) or _id(run)
    stats = decoded(run.get("feedback_stats"))
    feedback = [
        (name, value)
        for name, given in (stats.items() if isinstance(stats, dict) else ())
        for value in _langsmith_values(given)
    ]
    yield Piece(trace, trace, feedback=feedback)
    if (is_call or is_root) and not run.get("error"):
        yield Piece(
            trace,
            trace,
            asked=asked_in(run.get("inputs")),
            said=said_by(run.get("outputs")),
            tools=read_tools(dig(run, "extra", "invocation_params", "tools")),
            model=_text(dig(run, "extra", "metadata", "ls_model_name")),
            began=str(run.get("start_time") or ""),
            is_call=is_call,
        )
    for child in _objects(run.get("child_runs")):
        yield from _langsmith({"trace_id": trace, "parent_run_id": trace, **child})


def _langsmith_values(stats: Any) -> list[Any]:
    if not isinstance(stats, dict):
        return [stats]
    return list(stats.get("values") or ()) if stats.get("avg") is None else [stats["avg"]]


def _is_langfuse(record: Record) -> bool:
    keys = record.keys()
    if keys & {"traceId", "trace_id"}:
        return bool(keys & {"type", "value", "stringValue", "string_value"})
    return "observations" in keys or keys >= {"id", "timestamp", "input", "output"}


def _langfuse(record: Record) -> Iterator[Piece]:
    """A download holds a whole trace, while a bulk export has a record for each part of one."""
    if trace := _text(record.get("traceId") or record.get("trace_id")):
        yield _langfuse_part(trace, record)
        return
    whole = record.get("trace") or record
    trace = _id(whole)
    asked, said = asked_in(whole.get("input")), said_by(whole.get("output"))
    yield Piece(trace, trace, asked=asked, said=said, is_call=False)
    for holder in (record,) if whole is record else (record, whole):
        parts = _objects(holder.get("observations")) + _objects(holder.get("scores"))
        yield from (_langfuse_part(trace, part) for part in parts)


def _langfuse_part(trace: str | None, part: Record) -> Piece:
    if "type" not in part:
        label = part.get("stringValue") or part.get("string_value")
        return Piece(trace, trace, feedback=[(str(part.get("name")), label or part.get("value"))])
    model = _text(part.get("model") or part.get("provided_model_name"))
    if part["type"] != "GENERATION" or not model or part.get("level") == "ERROR":
        return Piece(trace, trace)
    return Piece(
        trace,
        trace,
        asked=asked_in(part.get("input")),
        said=said_by(part.get("output")),
        model=model,
        began=str(part.get("startTime") or part.get("start_time") or ""),
    )


def _feedback(record: Record) -> list[Feedback]:
    found: list[Feedback] = []
    for holder in (record, record.get("metadata")):
        for key in _FEEDBACK_KEYS:
            if (given := dig(holder, key)) is not None:
                found += given.items() if isinstance(given, dict) else [(key, given)]
    return found


def _objects(value: Any) -> list[dict[str, Any]]:
    items: Sequence[Any] = value if isinstance(value, list) else ()
    return [item for item in items if isinstance(item, dict)]


def _id(record: Any) -> str | None:
    return _text(dig(record, "id") or dig(record, "request_id") or dig(record, "conversation_id"))


def _text(value: Any) -> str | None:
    return str(value) if isinstance(value, str | int) and value != "" else None
