import json

import pytest

from evaluation.scoring.answer import Answer
from providers import CallUsage, Request
from providers.dialects.application import read_answer
from providers.http.redaction import Redactor

SECRET = "sk-a-long-secret-value"
USED = {"input_tokens": 10, "output_tokens": 2}


def read(body, path=None):
    reply = read_answer(Request(""), json.dumps(body).encode(), path)
    return Redactor([SECRET]).reply(reply)


@pytest.mark.parametrize(
    ("body", "tokens"),
    [
        ({"usage": USED | {"input_tokens_details": {"cached_tokens": 4}}}, (10, 2, 4)),
        ({"usage": {"prompt_tokens": 10, "completion_tokens": 2}}, (10, 2)),
        ({"usage": USED | {"cache_read_input_tokens": 4}}, (14, 2, 4)),
        ({"usage_metadata": USED | {"input_token_details": {"cache_read": 4}}}, (10, 2, 4)),
        ({"meta": {"usage": {"promptTokens": 10, "completionTokens": 2}}}, (10, 2)),
        ({"prompt_eval_count": 10, "eval_count": 2}, (10, 2)),
        (
            {
                "usageMetadata": {
                    "promptTokenCount": 10,
                    "candidatesTokenCount": 2,
                    "thoughtsTokenCount": 5,
                }
            },
            (10, 7),
        ),
        ({"usage": {"kilowatt_hours": 9}, "model": "boiler"}, ()),
        ({"usage": {"input_tokens": "10", "output_tokens": -2}}, ()),
        ({"usage": [USED["input_tokens"]]}, ()),
    ],
)
def test_a_total_gives_tokens_and_no_count_of_calls(body, tokens):
    reply = read(body | {"answer": "Yes."}, "answer")
    assert (reply.usage, reply.steps, reply.model) == (CallUsage(0, *tokens), (), None)


@pytest.mark.parametrize(
    ("model", "vendor"),
    [("gpt-4o", "openai"), ("claude-haiku-4-5", "anthropic"), ("gpt-oss-20b", None), ("q", None)],
)
def test_only_a_model_that_cannot_be_local_has_a_vendor(model, vendor):
    assert read({"usage": USED, "model": model}).vendor == vendor


VERCEL_CALL = {"type": "tool-call", "toolCallId": "c", "toolName": "find", "input": {"id": 7}}
VERCEL_STEP = {"usage": {"inputTokens": 10, "outputTokens": 2}, "response": {"modelId": "gpt-4o"}}
AI = {"type": "ai", "usage_metadata": USED, "response_metadata": {"model_name": "gpt-4o"}}
LANGCHAIN = [
    {"type": "ai", "content": "Hello."},
    {"type": "human", "content": "Where?"},
    AI | {"content": "", "tool_calls": [{"name": "find", "args": {"id": 7}, "id": "c"}]},
    {"type": "tool", "tool_call_id": "c", "content": f"late {SECRET}"},
    AI | {"content": "Late."},
]
PYDANTIC_CALL = {"part_kind": "tool-call", "tool_name": "find", "tool_call_id": "c"}
PYDANTIC = {"kind": "response", "usage": USED, "model_name": "gpt-4o"}
RETURNED = {"part_kind": "tool-return", "tool_call_id": "c", "content": f"late {SECRET}"}


@pytest.mark.parametrize(
    "body",
    [
        {"messages": LANGCHAIN},
        {
            "usage": VERCEL_STEP["usage"],
            "steps": [
                VERCEL_STEP
                | {
                    "toolCalls": [VERCEL_CALL],
                    "toolResults": [{"toolCallId": "c", "output": f"late {SECRET}"}],
                },
                VERCEL_STEP | {"toolCalls": []},
            ],
        },
        {
            "messages": [
                PYDANTIC | {"parts": [PYDANTIC_CALL | {"args": '{"id": 7}'}]},
                {"kind": "request", "parts": [RETURNED]},
                PYDANTIC | {"parts": []},
            ]
        },
    ],
)
def test_each_listed_call_is_a_step_that_is_redacted_and_stored(body):
    answer = Answer.of_inner_steps(read(body | {"answer": "Late."}, "answer"))

    assert [(s.model, s.vendor, s.call_count) for s in answer.steps] == [
        ("gpt-4o", "openai", 1),
        ("gpt-4o", "openai", 0),
    ]
    assert answer.usage == CallUsage(0, 20, 4)
    assert answer.transcript[1] == {"role": "tool", "name": "find", "content": "late [redacted]"}
    assert Answer.from_dict(answer.as_dict()) == answer


def test_a_list_that_leaves_calls_out_is_not_taken_for_all_of_them():
    silent = read({"messages": [*LANGCHAIN, {"type": "ai", "content": "And more."}]})
    assert (len(silent.steps), silent.input_tokens) == (3, None)

    larger = read({"messages": LANGCHAIN, "usage": {"input_tokens": 90, "output_tokens": 9}})
    assert (larger.steps, larger.input_tokens) == ((), 90)


def test_a_count_of_requests_is_kept_beside_the_total():
    answer = Answer.of_inner_steps(read({"usage": USED | {"requests": 3}}))
    stored = Answer.from_dict(answer.as_dict())
    assert (len(stored.steps), stored.usage, stored.calls) == (3, CallUsage(0, 10, 2), None)


def test_a_result_that_is_no_json_is_kept_as_text():
    turns = [*LANGCHAIN[:3], LANGCHAIN[3] | {"content": [float("nan")]}, LANGCHAIN[4]]
    assert Answer.of_inner_steps(read(turns)).transcript[1]["content"] == "[NaN]"
