"""The calls of a small agent that looks an order up and then answers, in any dialect."""

from evaluation.scoring.answer import Answer
from providers import Dialect, ModelCall
from providers.wire import steps_of

SYSTEM = "You help customers of a shop. " + "Be polite and brief in all that you write. " * 6
RESULT = "Order 7 went to Ada Lovelace, 12 Elm Street."
FIND = {"name": "find", "description": "Finds an order. " * 15, "parameters": {"type": "object"}}


def _chat(system, question, result, tag, tools):
    call = {"id": f"c{tag}", "type": "function", "function": {"name": "find", "arguments": "{}"}}
    said = {"role": "assistant", "content": None, "tool_calls": [call]}
    turns = [{"role": "system", "content": system}, {"role": "user", "content": question}]
    more = [said, {"role": "tool", "tool_call_id": call["id"], "content": result}]
    fixed = {"tools": [{"type": "function", "function": tool} for tool in tools]}
    for messages, reply in (
        (turns, said),
        (turns + more, {"role": "assistant", "content": "Sent"}),
    ):
        yield fixed | {"messages": messages}, {"choices": [{"message": reply}]}


def _responses(system, question, result, tag, tools):
    call = {"type": "function_call", "call_id": f"c{tag}", "name": "find", "arguments": "{}"}
    thought = {"type": "reasoning", "id": f"rs{tag}", "summary": []}
    fixed = {"instructions": system, "tools": [{"type": "function", **tool} for tool in tools]}
    yield fixed | {"input": question}, {"output": [thought, call | {"id": f"fc{tag}"}]}
    returned = {"type": "function_call_output", "call_id": f"c{tag}", "output": result}
    text = {"type": "output_text", "text": "Sent"}
    yield (
        fixed | {"input": [returned], "previous_response_id": f"r{tag}0"},
        {"output": [{"type": "message", "role": "assistant", "content": [text]}]},
    )


def _anthropic(system, question, result, tag, tools):
    said = [
        {"type": "thinking", "thinking": f"Thought {tag}", "signature": f"s{tag}"},
        {"type": "tool_use", "id": f"c{tag}", "name": "find", "input": {}},
    ]
    text = [{"type": "text", "text": result}]
    returned = {"type": "tool_result", "tool_use_id": f"c{tag}", "content": text}
    turns = [{"role": "user", "content": question}]
    more = [{"role": "assistant", "content": said}, {"role": "user", "content": [returned]}]
    fixed = {"system": system, "tools": list(tools)}
    yield fixed | {"messages": turns}, {"content": said}
    yield fixed | {"messages": turns + more}, {"content": [{"type": "text", "text": "Sent"}]}


WRITERS = {Dialect.CHAT: _chat, Dialect.RESPONSES: _responses, Dialect.ANTHROPIC: _anthropic}


def calls(
    dialect=Dialect.CHAT,
    *,
    system=SYSTEM,
    question="Where is order 7?",
    result=RESULT,
    tag=1,
    tools=(FIND,),
    **settings,
):
    """`tag` stands for all that a provider makes up: ids, times and reasoning."""
    pairs = WRITERS[dialect](system, question, result, tag, tools)
    return tuple(
        ModelCall(
            dialect,
            {"model": "m"} | request | settings,
            reply | {"id": f"r{tag}{number}", "created": tag, "model": "m-1"},
            latency_ms=tag,
        )
        for number, (request, reply) in enumerate(pairs)
    )


def observed(*arguments, **options):
    made = calls(*arguments, **options)
    return Answer("Sent", steps=steps_of(made), model_calls=made)
