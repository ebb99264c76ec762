"""Every format holds the same conversation here, so each must give the same case."""

import copy
import gzip
import io
import json
import random

import pytest

from evaluation.casefiles import CaseFileError
from evaluation.logs.formats import is_log
from providers import Dialect
from providers.wire import stream_of
from tests.evaluation.logs.support import chat, collect, lines, questions, turns

SYSTEM, ASK, RESULT, REPLY = "Be brief.", "Where is it?", "In Leeds", "It is in Leeds."
ARGUMENTS = '{"order": 7}'
CALL = {"id": "c", "type": "function", "function": {"name": "find", "arguments": ARGUMENTS}}
EARLIER = turns("Hi", "Hello", ASK)
MESSAGES = [
    {"role": "system", "content": SYSTEM},
    *EARLIER,
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c", "content": RESULT},
]
SAID = {"role": "assistant", "content": REPLY}
REQUEST = {"model": "alias", "messages": MESSAGES}
COMPLETION = {"model": "m", "choices": [{"message": SAID, "finish_reason": "stop"}]}
FIRST_REQUEST, FIRST_REPLY = {"messages": MESSAGES[:4]}, {"choices": [{"message": MESSAGES[4]}]}
ITEM = {"type": "function_call", "call_id": "c", "name": "find", "arguments": ARGUMENTS}
OUTPUT = [{"type": "message", **SAID, "content": [{"type": "output_text", "text": REPLY}]}]


def otlp(*spans):
    def typed(value):
        if isinstance(value, list):
            return {"arrayValue": {"values": list(map(typed, value))}}
        if isinstance(value, dict):
            return {"kvlistValue": {"values": pairs(value)}}
        return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}

    def pairs(held):
        return [{"key": key, "value": typed(value)} for key, value in held.items()]

    listed = [
        {"traceId": "t", "parentSpanId": "p", "startTimeUnixNano": 10 - n, "attributes": pairs(s)}
        for n, s in enumerate(spans)
    ]
    return {"resourceSpans": [{"scopeSpans": [{"spans": listed}]}]}


def parts(role, *listed):
    return {
        "role": role,
        "parts": [{"type": "text", "content": p} if isinstance(p, str) else p for p in listed],
    }


def flat(prefix, messages, name_key, arguments_key):
    held = {}
    for n, message in enumerate(messages):
        start = prefix.format(n)
        held |= {start + key: value for key, value in message.items() if isinstance(value, str)}
        if "tool_calls" in message:
            held |= {start + name_key: "find", start + arguments_key: ARGUMENTS}
    return held


def langchain(kind, content, **more):
    return {"lc": 1, "id": ["langchain", f"{kind}Message"], "kwargs": {"content": content, **more}}


GENERATION = {"type": "GENERATION", "input": json.dumps(json.dumps(REQUEST)), "output": SAID}
INDEXED = "tool_calls.0.name", "tool_calls.0.arguments"
INFERRED = "tool_calls.0.tool_call.function.name", "tool_calls.0.tool_call.function.arguments"
LOGS = {
    "chat": [{"model": "m", "messages": [*MESSAGES, SAID]}],
    "batch": [
        {"custom_id": "a", "response": {"status_code": 200, "body": COMPLETION}, "error": None},
        {"custom_id": "a", "url": "/v1/chat/completions", "body": REQUEST},
    ],
    "each call of a chat": [
        {"request": {"messages": MESSAGES[:2]}, "response": {"choices": [{"message": EARLIER[1]}]}},
        {"request": FIRST_REQUEST, "response": FIRST_REPLY},
        {"request": json.dumps(REQUEST), "response": {"body": json.dumps(COMPLETION)}},
    ],
    "a stream": [
        {"request": REQUEST, "response": b"".join(stream_of(Dialect.CHAT, COMPLETION, {})).decode()}
    ],
    "responses": [
        {
            "request": {"model": "m", "input": EARLIER},
            "response": {"id": "r1", "output": [ITEM]},
        },
        {
            "request": {
                "model": "m",
                "instructions": SYSTEM,
                "previous_response_id": "r1",
                "input": [{"type": "function_call_output", "call_id": "c", "output": RESULT}],
            },
            "response": {"output": OUTPUT},
        },
    ],
    "anthropic": [
        {
            "request": {
                "system": [{"type": "text", "text": SYSTEM}],
                "messages": [
                    *EARLIER,
                    {
                        "role": "assistant",
                        "content": [
                            {"type": "tool_use", "id": "c", "name": "find", "input": {"order": 7}}
                        ],
                    },
                    {
                        "role": "user",
                        "content": [{"type": "tool_result", "tool_use_id": "c", "content": RESULT}],
                    },
                ],
            },
            "response": {
                "type": "message",
                "model": "m",
                "content": [{"type": "text", "text": REPLY}],
            },
        }
    ],
    "ollama": [{"request": REQUEST, "response": {"model": "m", "message": SAID, "done": True}}],
    "sharegpt": [
        {
            "model": "m",
            "system": SYSTEM,
            "conversations": [
                {"from": speaker, "value": value}
                for speaker, value in (
                    *(("human", "Hi"), ("gpt", "Hello"), ("human", ASK)),
                    ("function_call", '{"name": "find", "arguments": {"order": 7}}'),
                    *(("observation", RESULT), ("gpt", REPLY)),
                )
            ],
        }
    ],
    "genai": [
        otlp(
            {
                "gen_ai.response.model": "m",
                "gen_ai.system_instructions": json.dumps([{"type": "text", "content": SYSTEM}]),
                "gen_ai.input.messages": [
                    *(parts(turn["role"], turn["content"]) for turn in EARLIER),
                    parts("assistant", {**ITEM, "type": "tool_call"}),
                    parts("user", {"type": "tool_call_response", "id": "odd", "response": RESULT}),
                ],
                "gen_ai.output.messages": json.dumps([parts("assistant", REPLY)]),
            }
        ),
        otlp({"gen_ai.usage.input_tokens": 3}, {"gen_ai.prompt": "An earlier call"}),
    ],
    "genai, in a log record": [
        otlp({"gen_ai.response.model": "m"}),
        json.loads(
            json.dumps(
                otlp(
                    {
                        "gen_ai.input.messages": json.dumps(MESSAGES),
                        "gen_ai.output.messages": [SAID],
                    }
                )
            )
            .replace("Spans", "Logs")
            .replace("spans", "logRecords")
        ),
    ],
    "genai, indexed": [
        otlp(
            flat("gen_ai.prompt.{}0.", MESSAGES, *INDEXED)
            | {"gen_ai.completion.0.content": REPLY, "gen_ai.request.model": "m"}
        )
    ],
    "openinference": [
        otlp(
            flat("llm.input_messages.{}.message.", MESSAGES, *INFERRED)
            | {"llm.output_messages.0.message.contents.0.message_content.text": REPLY}
            | {"llm.model_name": "m"}
        )
    ],
    "langfuse": [
        {
            "trace": {"id": "t", "input": ASK, "output": REPLY},
            "observations": [
                GENERATION | {"model": "m", "startTime": "1"},
                GENERATION | {"model": "m", "startTime": "2", "input": "A title?", "output": "Hm"},
            ],
        }
    ],
    "langfuse, in bulk": [
        {"id": "t", "timestamp": "1", "input": ASK, "output": REPLY},
        {"data": [GENERATION | {"trace_id": "t", "provided_model_name": "m"}]},
    ],
    "langsmith": [
        {"id": "t", "run_type": "chain", "inputs": {"question": ASK}, "outputs": {"output": REPLY}},
        {
            "trace_id": "t",
            "parent_run_id": "t",
            "run_type": "llm",
            "extra": {"metadata": {"ls_model_name": "m"}},
            "inputs": {
                "messages": [
                    [
                        langchain("System", SYSTEM),
                        *map(langchain, ("Human", "AI", "Human"), ("Hi", "Hello", ASK)),
                        langchain("AI", "", tool_calls=[{"name": "find", "args": {"order": 7}}]),
                        langchain("Tool", RESULT, tool_call_id="c"),
                    ]
                ]
            },
            "outputs": {"generations": [[{"message": langchain("AI", REPLY)}]]},
        },
    ],
}


@pytest.mark.parametrize("name", LOGS)
def test_each_format_gives_the_same_case(name):
    (case,), collection = collect(LOGS[name])
    assert case["name"] == "where-is-it-2ab3bf52358d"
    assert case["messages"] == EARLIER
    assert case["reference"] == {
        "logged": REPLY,
        "loggedCalls": [{"name": "find", "arguments": {"order": 7}}],
    }
    assert (case["toolResults"], case["tags"]) == ({"find": RESULT}, ["model:m"])
    assert (collection.system, collection.tally.skipped) == (SYSTEM, {})
    assert is_log(io.BytesIO(lines(*LOGS[name])), "export.json")


@pytest.mark.parametrize("name", LOGS)
def test_a_misshapen_record_never_ends_the_work(name):
    def places(value):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key]) if isinstance(value[key], dict | list) else ()

    chance = random.Random(0)
    odd = [None, 1.5, True, "", "\ud800\0", [], [[]], [1], {}, {"byArguments": 1}, {"type": []}]
    for _ in range(150):
        log = copy.deepcopy(LOGS[name])
        holder, key = chance.choice(list(places(log)))
        holder[key] = chance.choice(odd)
        assert questions(collect([chat("Sound", "Yes"), *log])[0])[0] == "Sound"


@pytest.mark.parametrize(
    "record",
    [
        chat("Hi"),
        chat("Hi", "Hello", inputPayload={"a": 1}),
        chat("Hi", "Hello", **{"input.question": "Why?"}),
        {"request": "A refund", "response": "No"},
        {"cases": [chat("Hi", "Hello")]},
    ],
)
def test_a_case_file_is_not_taken_for_a_log(record):
    assert not is_log(io.BytesIO(lines(record)), "cases.jsonl")


RECORDS = [chat(f"Frage {word}?", "Schön. " * 9000) for word in ("eins", "zwei", "drei")]


@pytest.mark.parametrize(
    "data",
    [
        gzip.compress(lines(*RECORDS)),
        json.dumps(RECORDS).encode(),
        json.dumps(RECORDS, indent=2, ensure_ascii=False).encode("utf-16"),
        "\r\n\r\n".join(json.dumps(each, indent=1) for each in RECORDS).encode("utf-8-sig"),
    ],
    ids=["gzip", "list", "indented list", "documents"],
)
def test_any_layout_reads_like_lines(data):
    cases, collection = collect(data)
    assert questions(cases) == ["Frage eins?", "Frage zwei?", "Frage drei?"]
    assert not collection.tally.skipped


def test_bad_lines_are_counted_and_spoil_no_other():
    bad = [b'{"messages": [', b"[09:00] started", b'{"a": "\xff"}', b"[1]", b'{"a":' * 5000]
    data = b"".join(line + b"\n" + lines(chat("x" * n, "y")) for n, line in enumerate(bad, 1))
    failed = {"request": REQUEST, "response": {"error": {"message": "busy"}}}
    cases, collection = collect(data + lines({"level": "info"}, failed) + b'{"messages": "cut')
    assert len(cases) == 5
    assert collection.tally.skips() == [
        "Skipped 6 lines with no JSON object in UTF-8 (first at log, line 1).",
        "Skipped 1 line with no known format (log, line 11).",
        "Skipped 1 line with a call that gave no whole reply (log, line 12).",
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "no usable line"),
        (b"question,answer\n", "no JSON object"),
        (gzip.compress(lines(*RECORDS))[:-20], "not a whole gzip"),
        (lines(LOGS["batch"][0]), "a reply without its request"),
        (lines(LOGS["responses"][1]), "earlier turns that are not in the log"),
        (lines(chat("Hi", "Hello", " ", "Pardon?")), "no question"),
        (lines(otlp({"gen_ai.request.model": "m"})), "no messages"),
        (lines(chat([{"type": "image_url"}, "What is this?"], "A cat")), "an image"),
        (lines(*LOGS["batch"], {"custom_id": "a", "body": chat("Other")}), "each batch alone"),
        (b'{"a": "' + b"x" * 2**25, "over 32 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_with_nothing_usable_is_refused(data, cause):
    with pytest.raises(CaseFileError) as refused:
        collect(data)
    assert cause in refused.value.problems[0].message
