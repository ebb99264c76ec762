import json

import pytest

from providers import CallUsage, Dialect, ModelCall
from providers.wire import steps_of

ASK = {"role": "user", "content": "Go"}


def calling(*calls):
    listed = [{"id": id, "function": {"name": n, "arguments": a}} for id, n, a in calls]
    return {"role": "assistant", "content": "", "tool_calls": listed}


def result(call_id, content, name=None):
    return {"role": "tool", "tool_call_id": call_id, "tool_name": name, "content": content}


def chat(messages, *said):
    choices = [{"message": message} for message in said or [{"content": "Done"}]]
    return ModelCall(Dialect.CHAT, {"messages": messages}, {"choices": choices})


def ollama(messages, said=None):
    reply = {"message": said or {"content": "Done"}, "done": True}
    return ModelCall(Dialect.OLLAMA, {"messages": messages}, reply)


def told(*calls):
    """For each step, the names of its calls and then their results."""
    return [
        [call.name for call in said.calls] + [message.text for message in results]
        for said, *results in (step.messages for step in steps_of(calls))
    ]


def test_a_step_has_its_text_model_and_usage_and_no_ids():
    said = calling(("c", "find", '{"a": 1}')) | {"content": "Looking."}
    reply = {"model": "served", "choices": [{"message": said}], "usage": {"prompt_tokens": 3}}
    (step,) = steps_of([ModelCall(Dialect.CHAT, {}, reply, 40)])
    assert (step.model, step.usage, step.call_count) == ("served", CallUsage(40, 3), 1)
    assert (step.messages[0].text, step.messages[0].calls[0].id) == ("Looking.", "")


def test_parallel_results_are_put_in_the_order_of_their_calls():
    said = calling(("a", "find", {}), ("b", "find", {}))
    after = [ASK, said, result("b", "B"), result("a", "A")]
    assert told(chat([ASK], said), chat(after)) == [["find", "find", "A", "B"], []]


@pytest.mark.parametrize(("call", "call_id"), [(chat, "c"), (ollama, None)])
@pytest.mark.parametrize("new", ["new", "old"])
def test_history_gives_neither_a_call_nor_a_result(call, call_id, new):
    said = calling((call_id, "find", {}))
    history = [ASK, said, result(call_id, "old"), ASK]
    assert told(call(history)) == [[]]
    calls = call(history, said), call(history), call([*history, said, result(call_id, new)])
    assert told(*calls) == [["find", new], [], []]


def test_ollamas_results_are_joined_by_name_and_order():
    said = calling(("a", "find", {}), ("b", "clock", {}), ("c", "find", {}))
    echo = calling((None, "find", {}), (None, "clock", {}), (None, "find", {}))
    after = [ASK, echo, result(None, "noon", "clock"), result(None, "1"), result(None, "2")]
    assert told(ollama([ASK], said), ollama(after))[0][3:] == ["1", "noon", "2"]


@pytest.mark.parametrize(("ids", "arguments"), [("ab", "xx"), ("aa", "xy")])
def test_agents_that_take_turns_keep_their_own_results(ids, arguments):
    one, two = (calling((id, "find", {"q": q})) for id, q in zip(ids, arguments, strict=True))
    calls = chat([ASK], one), chat([ASK], two)
    ends = chat([ASK, two, result(ids[1], "2")]), chat([ASK, one, result(ids[0], "1")])
    assert told(*calls, *ends)[:2] == [["find", "1"], ["find", "2"]]


def test_a_result_follows_a_previous_response_and_a_hand_off_to_another_dialect():
    call = {"type": "function_call", "id": "fc", "call_id": "c", "name": "hand_off"}
    first = ModelCall(Dialect.RESPONSES, {"input": "Go"}, {"output": [call]})
    output = {"type": "function_call_output", "call_id": "c", "output": "over"}
    second = ModelCall(Dialect.RESPONSES, {"input": [output]}, {"output": []})
    assert told(first, second) == [["hand_off", "over"], []]
    block = {"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": "on"}]}
    request = {"messages": [{"role": "user", "content": [block]}]}
    assert told(first, ModelCall(Dialect.ANTHROPIC, request, {"content": []}))[0][1] == "on"


def test_tools_that_the_provider_ran_count():
    output = [
        {"type": "web_search_call", "id": "w", "action": {"query": "rain"}},
        {"type": "mcp_call", "id": "m", "name": "refund", "arguments": "{}", "output": "paid"},
        {"type": "newly_invented_call", "id": "n"},
    ]
    assert told(ModelCall(Dialect.RESPONSES, {}, {"output": output})) == [
        ["web_search", "refund", "newly_invented", "paid"]
    ]
    found = [{"type": "web_search_result", "url": "https://example.com"}]
    content = [
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": found},
    ]
    paused = ModelCall(Dialect.ANTHROPIC, {}, {"content": content, "stop_reason": "pause_turn"})
    assert told(paused) == [["web_search", json.dumps(found)]]


def test_a_call_in_any_choice_counts_and_so_does_the_older_spelling():
    older = {"function_call": {"name": "wipe", "arguments": "{}"}}
    call = chat([ASK], {"content": "No."}, calling(("c", "refund", {})), older)
    assert told(call) == [["refund", "wipe"]]


@pytest.mark.parametrize("dialect", Dialect)
@pytest.mark.parametrize("reply", [{}, {"status": "queued", "output": [], "choices": []}])
def test_a_reply_that_does_not_say_has_unknown_calls(dialect, reply):
    assert steps_of([ModelCall(dialect, {}, reply)])[0].call_count is None
