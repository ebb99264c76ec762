import json

import anthropic
import openai
import pytest
import urllib3

from providers import Dialect, ToolCall
from providers.wire import Rejection, Unreadable, fold, read_reply, stream_of
from tests.model_server import Broken, CutOff, ModelServer, Refusal, Tools

PATHS = {
    Dialect.CHAT: "/v1/chat/completions",
    Dialect.RESPONSES: "/v1/responses",
    Dialect.ANTHROPIC: "/v1/messages",
    Dialect.OLLAMA: "/api/chat",
}
TEXT = "Grüße\u2028\n\ndata: [DONE]"
CALLS = Tools([("find", {"city": "Köln"}), ("clock", {})], "Looking.")
HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture(scope="module")
def server():
    with ModelServer() as running:
        yield running


def post(server, dialect, stream, path=None):
    body = {"messages": HELLO, "input": HELLO, "stream_options": {"include_usage": True}}
    url = server.url + (path or PATHS[dialect])
    return urllib3.request("POST", url, json=body | {"stream": stream}).data


def events(*listed):
    return b"".join(b"data: %s\r\n\r\n" % json.dumps(event).encode() for event in listed)


def chat(*deltas):
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    end = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
    stream = b": hello\n\n" + events({"choices": [], "model": ""}, *chunks, end) + b"data: [DONE]"
    return read_reply(Dialect.CHAT, fold(Dialect.CHAT, stream))


@pytest.mark.parametrize("dialect", Dialect)
@pytest.mark.parametrize("answer", [TEXT, "", CALLS, CutOff("Once"), Refusal("No.")])
def test_a_stream_folds_into_the_ordinary_reply(server, dialect, answer):
    server.answer = answer
    assert fold(dialect, post(server, dialect, True)) == json.loads(post(server, dialect, False))


def test_ollama_generates_too(server):
    server.answer = TEXT
    body = fold(Dialect.OLLAMA, post(server, Dialect.OLLAMA, None, "/api/generate"))
    assert read_reply(Dialect.OLLAMA, body).text == body["response"] == TEXT


@pytest.mark.parametrize("dialect", Dialect)
def test_a_stream_cut_at_any_byte_is_no_reply(server, dialect):
    server.answer = CALLS
    stream = post(server, dialect, True).rstrip()
    for end in range(0, len(stream), 1 if len(stream) < 2000 else 7):
        with pytest.raises(Unreadable):
            fold(dialect, stream[:end])
    server.answer = Broken(CALLS)
    with pytest.raises(Unreadable, match="aborted"):
        fold(dialect, post(server, dialect, True))


@pytest.mark.parametrize(
    ("dialect", "error"),
    [
        (Dialect.CHAT, events({"error": {"message": "busy"}})),
        (Dialect.CHAT, events({"choices": [{"error": {"message": "busy"}}]})),
        (Dialect.RESPONSES, events({"type": "error", "code": "x", "message": "busy"})),
        (
            Dialect.RESPONSES,
            events({"type": "response.failed", "response": {"error": {"message": "busy"}}}),
        ),
        (Dialect.ANTHROPIC, events({"type": "error", "error": {"message": "busy"}})),
        (Dialect.OLLAMA, b'{"error": "busy"}\n'),
    ],
)
def test_an_error_spoils_a_stream_that_goes_on_to_its_end(server, dialect, error):
    server.answer = TEXT
    *begun, end = stream_of(dialect, json.loads(post(server, dialect, False)), {})
    with pytest.raises(Rejection) as raised:
        fold(dialect, b"".join([*begun, error, end]))
    assert raised.value.message == "busy"


@pytest.mark.parametrize("dialect", Dialect)
@pytest.mark.parametrize("event", [[], 1, {"type": "content_block_delta", "choices": 1}])
def test_strange_events_are_unreadable(dialect, event):
    with pytest.raises(Unreadable):
        fold(dialect, events(event) + b"data: [DONE]\n\n")


def test_pieces_are_joined_and_missing_usage_stays_unknown():
    def piece(index, arguments, **named):
        call = {"index": index, "id": named.get("name"), "function": {"arguments": arguments}}
        call["function"] |= named
        return {"role": "assistant", "tool_calls": [call]}

    reply = chat(
        *({"content": text} for text in ("ha", "ha")),
        piece(0, '{"a"', name="first"),
        piece(1, "{", name="second"),
        piece(0, ": 1}"),
        piece(1, "}"),
    )
    assert (reply.text, reply.input_tokens, reply.output_tokens) == ("haha", None, None)
    assert reply.tool_calls == (
        ToolCall("first", {"a": 1}, "first"),
        ToolCall("second", {}, "second"),
    )


def test_calls_that_share_an_index_stay_apart():
    calls = ({"index": 0, "function": {"name": name, "arguments": "{}"}} for name in "ab")
    reply = chat(*({"tool_calls": [call]} for call in calls))
    assert [call.name for call in reply.tool_calls] == ["a", "b"]


def test_a_name_may_come_in_pieces():
    calls = ({"index": 0, "function": {"name": name}} for name in ("re", "fund"))
    assert chat(*({"tool_calls": [call]} for call in calls)).tool_calls[0].name == "refund"


def test_anthropics_usage_is_overwritten_and_cut_arguments_stay_text():
    block = {"type": "tool_use", "id": "1", "name": "find", "input": {}}
    stream = events(
        {"type": "message_start", "message": {"usage": {"input_tokens": 5, "output_tokens": 1}}},
        {"type": "ping"},
        {"type": "content_block_start", "index": 0, "content_block": block},
        *(
            {"type": "content_block_delta", "index": 0, "delta": {"partial_json": text}}
            for text in ("", '{"a', '":')
        ),
        {
            "type": "message_delta",
            "delta": {"stop_reason": "max_tokens"},
            "usage": {"input_tokens": None, "output_tokens": 9},
        },
        {"type": "message_stop"},
    )
    reply = read_reply(Dialect.ANTHROPIC, fold(Dialect.ANTHROPIC, stream))
    assert (reply.input_tokens, reply.output_tokens, reply.cut_off) == (5, 9, True)
    assert reply.tool_calls[0].arguments == '{"a":'


@pytest.mark.parametrize("answer", [TEXT, CALLS, Refusal("No.")])
def test_the_real_sdks_read_a_stream_as_they_read_the_reply(server, answer):
    def read(dialect, parsed):
        return read_reply(dialect, parsed.model_dump(warnings=False))

    server.answer = answer
    with openai.OpenAI(base_url=server.url + "/v1", api_key="key") as client:
        asked = {"model": "tiny", "messages": HELLO}
        whole = read(Dialect.CHAT, client.chat.completions.create(**asked))
        options = {"include_usage": True}
        with client.chat.completions.stream(**asked, stream_options=options) as stream:
            assert read(Dialect.CHAT, stream.get_final_completion()) == whole
        with client.responses.stream(model="tiny", input=HELLO) as stream:
            deltas = [e.delta for e in stream if e.type.endswith(("text.delta", "refusal.delta"))]
            assert read(Dialect.RESPONSES, stream.get_final_response()) == whole
            assert "".join(deltas) == whole.text
    with (
        anthropic.Anthropic(base_url=server.url, api_key="key") as client,
        client.messages.stream(**asked, max_tokens=9) as stream,
    ):
        assert "".join(stream.text_stream) == whole.text
        assert read(Dialect.ANTHROPIC, stream.get_final_message()) == whole
