"""The calls in an application's reply, in the forms that providers and frameworks write."""

import json

import pytest

from providers import reported_calls

ARGS = {"order": 7}
TEXT = json.dumps(ARGS)
CHAT = {"id": "c1", "type": "function", "function": {"name": "refund", "arguments": TEXT}}
USE = {"type": "tool_use", "id": "c1", "name": "refund", "input": ARGS}
LANGCHAIN = {"name": "refund", "args": ARGS, "id": "c1", "type": "tool_call"}
VERCEL = {"type": "tool-call", "toolCallId": "c1", "toolName": "refund", "input": ARGS}
ASKED = {"role": "user", "content": "Refund order 7."}
CALLED = {"role": "assistant", "content": None, "tool_calls": [CHAT]}
RETURNED = {"role": "tool", "tool_call_id": "c1", "name": "refund", "content": "ok"}
SAID = {"role": "assistant", "content": "Done."}
THANKED = {"role": "user", "content": "Thanks."}

ONE_REFUND = {
    "a bare list of messages": [ASKED, CALLED, RETURNED, SAID],
    "a wrapped completion": {"data": {"choices": [{"message": CALLED}]}},
    "tau-bench": {
        "info": {"task": {"actions": [{"name": "find", "kwargs": {}}]}},
        "traj": [ASKED, CALLED, RETURNED, SAID | {"tool_calls": None}, THANKED],
    },
    "LangChain, three times over": {
        "type": "ai",
        "content": [USE],
        "additional_kwargs": {"tool_calls": [CHAT]},
        "tool_calls": [LANGCHAIN],
        "invalid_tool_calls": [],
    },
    "LangChain, serialised": {
        "lc": 1,
        "type": "constructor",
        "kwargs": {"tool_calls": [LANGCHAIN]},
    },
    "LangChain's executor": {
        "intermediate_steps": [[{"tool": "refund", "tool_input": ARGS}, "ok"]]
    },
    "Vercel's result": {
        "toolCalls": [],
        "steps": [{"content": [VERCEL, VERCEL | {"type": "tool-result"}], "toolCalls": [VERCEL]}],
        "response": {"messages": [{"role": "assistant", "content": [VERCEL]}]},
    },
    "Vercel's UI": {"role": "assistant", "parts": [{"type": "tool-refund", "input": ARGS}]},
    "Gemini's SDK": {
        "parts": [{"function_call": None}, {"function_call": {"name": "refund", "args": ARGS}}]
    },
    "pydantic-ai": [{"parts": [{"part_kind": "tool-call", "tool_name": "refund", "args": TEXT}]}],
    "MCP in Responses": {"output": [{"type": "mcp_call", "name": "refund", "arguments": TEXT}]},
    "a list as text": {"tool_calls": json.dumps([CHAT])},
    "empty arguments first": {"toolCalls": [{"name": "refund", "input": None, "params": ARGS}]},
    "a count beside the list": {"toolCalls": [CHAT], "stats": {"toolCalls": 1}},
}


def found(reply, history=()):
    calls = reported_calls(json.dumps(reply), history)
    return calls if calls is None else [(call.name, call.arguments) for call in calls]


@pytest.mark.parametrize("reply", ONE_REFUND.values(), ids=ONE_REFUND)
def test_a_call_is_found_once(reply):
    assert found(reply) == [("refund", ARGS)]


def test_a_call_that_is_made_twice_counts_twice():
    assert len(found({"messages": [CALLED, RETURNED, CALLED], "tool_calls": [CHAT]})) == 2


def test_a_provider_s_own_tool_is_named_by_its_type():
    search = {"type": "web_search_call", "action": {"query": "a"}}
    assert found({"output": [search]}) == [("web_search", {"query": "a"})]


@pytest.mark.parametrize(
    ("reply", "calls"),
    [
        ({"toolCalls": []}, []),
        ({"choices": [{"message": SAID | {"tool_calls": None, "function_call": None}}]}, []),
        ({"candidates": [{"content": {"role": "model", "parts": [{"text": "Hi"}]}}]}, []),
        ({"messages": [{"type": "ai", "content": "Hi"}]}, []),
        ({"messages": [RETURNED | {"content": [USE]}, SAID]}, []),
        ({"reply": "Hi", "toolCalls": None}, None),
        ({"reply": "Hi", "toolCalls": 0}, None),
        ({"reply": "Hi", "actions": [{"do": "refund"}], "model": "assistant"}, None),
        ({"reply": "Hi", "tools": [CHAT], "function_call": "auto"}, None),
        ("I am an assistant with tools.", None),
    ],
)
def test_no_call_is_told_from_no_report(reply, calls):
    assert found(reply) == calls


HISTORY = [ASKED, CALLED, RETURNED, SAID, THANKED]
RESULT_OF_USE = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1"}]}


@pytest.mark.parametrize(
    ("history", "messages", "count"),
    [
        (HISTORY, [{"role": "system", "content": "Help."}, *HISTORY, SAID], 0),
        (HISTORY, [*HISTORY, CALLED, RETURNED, SAID], 1),
        (HISTORY, [THANKED, CALLED, RETURNED, SAID], 1),
        (HISTORY, [CALLED, RETURNED, SAID], 1),
        (HISTORY, [{"role": "assistant", "content": [USE]}, RESULT_OF_USE, SAID], 1),
        (HISTORY[:3], [*HISTORY[:3], SAID], 0),
        (HISTORY[:3], [*HISTORY[:3], CALLED], 1),
    ],
)
def test_only_an_echo_of_the_case_s_own_call_is_left_out(history, messages, count):
    assert found({"messages": messages}, history) == [("refund", ARGS)] * count


def test_an_echo_alone_does_not_say_that_no_call_was_made():
    assert found({"messages": HISTORY, "reply": "Bye."}, HISTORY) is None


def test_a_reply_too_deep_to_read_gives_a_call_with_no_name():
    (call,) = reported_calls("[" * 100_000 + '{"toolCalls": []}' + "]" * 100_000)
    assert not call.name
