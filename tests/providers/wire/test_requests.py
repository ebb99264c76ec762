from unittest.mock import Mock

import pytest

from providers import Dialect, ModelSettings, Request
from providers.catalog import PROVIDERS
from providers.wire import dialect_of, is_streamed, read_request


@pytest.mark.parametrize(
    ("path", "dialect"),
    [
        ("/v1/chat/completions", Dialect.CHAT),
        ("/chat/completions/", Dialect.CHAT),
        ("/openai/deployments/mine/chat/completions?api-version=1", Dialect.CHAT),
        ("/openai/v1/responses?api-version=preview", Dialect.RESPONSES),
        ("/v1/messages?beta=true", Dialect.ANTHROPIC),
        ("/messages", Dialect.ANTHROPIC),
        ("/api/chat", Dialect.OLLAMA),
        ("/api/generate", Dialect.OLLAMA),
        ("/v1/messages/count_tokens", None),
        ("/v1/responses/input_tokens", None),
        ("/v1/threads/abc/messages", None),
        ("/v1/embeddings?next=/responses", None),
    ],
)
def test_a_path_names_its_dialect(path, dialect):
    assert dialect_of(path) is dialect


def test_only_ollama_streams_unasked():
    assert [dialect for dialect in Dialect if is_streamed(dialect, {})] == [Dialect.OLLAMA]
    assert not is_streamed(Dialect.OLLAMA, {"stream": False})


@pytest.mark.parametrize("name", ["OPENAI", "OPENAI_COMPATIBLE", "ANTHROPIC", "OLLAMA"])
def test_what_each_provider_writes_is_read_back_alike(name):
    tool = {"name": "find", "parameters": {"type": "object", "properties": {}}}
    call = {"id": "c", "function": {"name": "find", "arguments": '{"a": 1}'}}
    history = [
        {"role": "user", "content": "Where?"},
        {"role": "assistant", "content": "Looking.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "Here"},
    ]
    provider = PROVIDERS[name](ModelSettings(name, "tiny", 0.5), Mock(path="", origin=""))
    body = provider.body(Request("Thanks", "Be brief.", messages=history, tools=[tool]))
    asked = read_request(dialect_of(provider.path()), body)
    assert [(m.role, m.text) for m in asked.messages] == [
        ("system", "Be brief."),
        ("user", "Where?"),
        ("assistant", "Looking."),
        ("tool", "Here"),
        ("user", "Thanks"),
    ]
    assert asked.messages[2].calls[0].arguments == {"a": 1}
    assert (asked.system, asked.model) == ("Be brief.", "tiny")
    assert [{key: each[key] for key in tool} for each in asked.tools] == [tool]
    assert asked.settings.get("options", asked.settings)["temperature"] == 0.5


@pytest.mark.parametrize("dialect", Dialect)
@pytest.mark.parametrize("odd", [None, 1, {}, [[]], [{"type": "image"}], [{"type": "text"}]])
def test_parts_that_we_do_not_hold_are_left_out(dialect, odd):
    parts = [odd, {"type": "text", "text": "Look"}, {"type": "image_url", "image_url": {}}]
    turns = [odd, {"role": "user", "content": parts}]
    body = {"messages": turns, "input": turns, "tools": odd, "model": odd}
    assert [message.text for message in read_request(dialect, body).messages] == ["Look"]


def test_ollamas_generate_is_a_conversation_of_one_turn():
    asked = read_request(Dialect.OLLAMA, {"system": "Be brief.", "prompt": "Hi"})
    assert [(m.role, m.text) for m in asked.messages] == [("system", "Be brief."), ("user", "Hi")]
