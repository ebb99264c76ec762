"""Finds the tool calls in an application's reply, in the form of any provider or framework."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from providers.conversation import (
    NAMING_TYPE,
    ONE_CALL_KEYS,
    Message,
    ToolCall,
    plain_keys,
    plain_word,
    read_messages,
)

# These keys and types are spelt as `plain_word` gives them.
_CALL_KEYS = {
    *(*ONE_CALL_KEYS, "toolcalls", "invalidtoolcalls", "functioncalls", "tooluses"),
    *("toolinvocations", "toolscalled", "intermediatesteps"),
}
_CALL_TYPES = {
    *(*ONE_CALL_KEYS, "servertooluse", "mcptooluse", "mcpcall", "customtoolcall", "dynamictool"),
    *("builtintoolcall", "invalidtoolcall"),
}
_ASSISTANTS = {"assistant", "model", "ai", "aimessage", "aimessagechunk"}
_USERS = {"user", "human", "humanmessage", "userprompt"}
_RESULTS = {"tool", "toolmessage", "toolresult", "toolreturn", "functionresponse"}
# What stands under these keys describes tools or came from one, so it is no call of this answer.
_NOT_SAID = {"tools", "toolconfig", "usage", "toolresults", "toolresult", "functionresponse"}
_MAY_REPORT = re.compile(r'tool|function|_call|assistant|intermediate|"(?:model|ai)"', re.I)


def reported_calls(
    reply: str, history: Sequence[Mapping[str, Any]] = ()
) -> tuple[ToolCall, ...] | None:
    """Finds the calls anywhere in a JSON reply, but for those that it echoes from `history`.

    `history` is the case's messages. An empty list of calls, or an assistant's message without
    any, says that none was made. None means that the reply does not say.
    """
    if not _MAY_REPORT.search(reply):
        return None
    try:
        calls = _calls_in(json.loads(reply.removeprefix("\ufeff")), list(read_messages(history)))
    except ValueError:
        return None
    except RecursionError:
        calls = [ToolCall("", {})]  # A call with no name fails every check of calls.
    return None if calls is None else tuple(calls)


def _calls_in(value: Any, history: Sequence[Message]) -> list[ToolCall] | None:
    if isinstance(value, list):
        return _calls_in_turns(value, history)
    if not isinstance(value, dict):
        return None
    fields = plain_keys(value)
    kind = _kind(fields)
    if kind in _CALL_TYPES or NAMING_TYPE.fullmatch(str(fields.get("type"))):
        return [ToolCall.of(value)]
    if kind in _RESULTS or ("role" in fields and kind in _USERS):
        return None
    reports = [
        _listed_calls(inner) if plain_word(key) in _CALL_KEYS else _calls_in(inner, history)
        for key, inner in value.items()
        if plain_word(key) not in _NOT_SAID
    ]
    known = [calls for calls in reports if calls is not None]
    is_message = kind in _ASSISTANTS and fields.keys() & {"content", "parts", "data", "toolcalls"}
    return _each_once(known) if known or is_message else None


def _listed_calls(value: Any) -> list[ToolCall] | None:
    """Reads what stands under a key such as `tool_calls`."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = json.loads(value)
    if isinstance(value, list):
        # LangChain pairs each call with its result.
        return [ToolCall.of(each[0] if each and type(each) is list else each) for each in value]
    if not value or value in ("auto", "none") or isinstance(value, int | float):
        return None  # This is a setting or a count, which does not say what was called.
    return [ToolCall.of(value if isinstance(value, dict) else {})]


def _each_once(reports: Sequence[list[ToolCall]]) -> list[ToolCall]:
    """Joins the reports of one object's keys, which often tell of the same calls twice."""
    calls: list[ToolCall] = []
    for report in sorted(reports, key=len, reverse=True):
        calls += _without(report, calls)
    return calls


def _calls_in_turns(items: list[Any], history: Sequence[Message]) -> list[ToolCall] | None:
    """A call is an echo only on the side of the user's last turn where the history has it."""
    reports = [_calls_in(item, history) for item in items]
    asked = [n for n, item in enumerate(items) if is_users_turn(item)] if history else []
    if not asked:
        return _joined(reports)
    last = max((n for n, message in enumerate(history) if message.role == "user"), default=0)
    before, after = (
        [c for m in part for c in m.calls] for part in (history[:last], history[last:])
    )
    earlier, later = _joined(reports[: asked[-1]]) or [], _joined(reports[asked[-1] :])
    new = _without(earlier, [*before, *after])
    if later is None:
        return new or None
    return new + _without(later, _without(after, earlier))


def _joined(reports: Sequence[list[ToolCall] | None]) -> list[ToolCall] | None:
    known = [calls for calls in reports if calls is not None]
    return [call for calls in known for call in calls] if known else None


def _without(calls: Sequence[ToolCall], others: Sequence[ToolCall]) -> list[ToolCall]:
    """Takes out one call for each of the others that has the same name and arguments."""
    if not others:
        return list(calls)
    left, kept = Counter(map(_spelling, others)), []
    for call in calls:
        left[spelling := _spelling(call)] -= 1
        if left[spelling] < 0:
            kept.append(call)
    return kept


def _spelling(call: ToolCall) -> str:
    return json.dumps([call.name, call.arguments], sort_keys=True)


def is_assistants_turn(item: Any) -> bool:
    return isinstance(item, dict) and _kind(_turn_fields(item)) in _ASSISTANTS


def _turn_fields(item: dict[str, Any]) -> dict[str, Any]:
    return plain_keys(item["kwargs"] if isinstance(item.get("kwargs"), dict) else item)


def is_users_turn(item: Any) -> bool:
    """Several providers put the results of tools in a message of the user's role."""
    if not isinstance(item, dict):
        return False
    fields = _turn_fields(item)
    given = fields.get("content") or fields.get("parts")
    parts = [plain_keys(p) for p in given if isinstance(p, dict)] if isinstance(given, list) else []
    if any(_kind(part) in _RESULTS or part.keys() & _RESULTS for part in parts):
        return False
    return any(_kind(each) in _USERS for each in (fields, *parts))


def _kind(fields: Mapping[str, Any]) -> str:
    """The role of a message, or the type of one of its parts."""
    kind = fields.get("role") or fields.get("type") or fields.get("partkind")
    return plain_word(kind) if isinstance(kind, str) else ""
