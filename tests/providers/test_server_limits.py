"""What each server refuses or drops, and what it is sent instead."""

import json

import pytest
import yaml

from evaluation.suites.promptfoo.convert import convert
from providers import Environment, ModelSettings, Request, connect
from tests.model_server import Status, Tools
from tests.providers.helpers import KEY, QUESTION, in_turn, raw_json

CHAT = "OPENAI_COMPATIBLE"
FIND = {"name": "find", "parameters": {"type": "object", "properties": {}}}
SIZE = {"type": "integer", "minimum": 1}
CALLED = [
    {"role": "user", "content": "Order 7?"},
    {"role": "assistant", "tool_calls": [{"id": "c1", "name": "find", "arguments": {}}]},
    {"role": "tool", "tool_call_id": "c1", "content": "late"},
]


def closed(**properties):
    shut = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **shut}


def turns(*roles):
    return [{"role": role, "content": f"{number}"} for number, role in enumerate(roles)]


@pytest.fixture
def sent(server):
    """Makes one request, and gives the last body that the server got."""

    def send(provider, request, model="tiny", **run_config):
        environment = Environment({"EVALREG_ENDPOINT_TEST_URL": server.url}, {})
        with connect(
            ModelSettings(provider, model, None, run_config, "test"), environment
        ) as client:
            client.complete(request)
        return server.calls[-1].body

    return send


def test_output_that_broke_its_schema_fails_at_the_first_attempt(server, client_for):
    blocks = [{"type": "tool_use", "id": "c1", "name": "find", "input": {}}]
    server.answer = raw_json({"content": blocks, "stop_reason": "schema_enforcement_failed"})

    assert client_for("ANTHROPIC").complete(QUESTION).refused
    assert len(server.calls) == 1


@pytest.mark.parametrize("code", ["bio_policy", "cyber_policy", "misalignment_policy_violation"])
@pytest.mark.parametrize("status", [200, 400])
@pytest.mark.parametrize("provider", ["OPENAI", CHAT])
def test_a_safety_block_is_a_refusal(server, client_for, provider, status, code):
    server.answer = raw_json({"error": {"code": code, "message": "No."}}, status)

    assert client_for(provider).complete(QUESTION).refused
    assert len(server.calls) == 1


def test_only_openai_gets_a_schema_beside_tools(sent):
    request = Request("Hi", tools=[FIND], output_schema=closed())

    assert "response_format" not in sent(CHAT, request)
    assert sent("OPENAI", request)["text"]["format"]["schema"] == closed()


def test_anthropic_is_told_the_bounds_that_it_cannot_enforce(sent):
    sizes = {"type": "array", "description": "Sizes.", "items": SIZE, "minItems": 2}

    body = sent("ANTHROPIC", Request("Hi", output_schema=closed(sizes=sizes)))

    assert body["output_config"]["format"]["schema"]["properties"]["sizes"] == {
        "type": "array",
        "description": 'Sizes. {"minItems": 2}',
        "items": {"type": "integer", "description": '{"minimum": 1}'},
        "minItems": 1,
    }


def test_ollama_gets_a_tool_s_references_inlined_and_its_other_keywords_in_words(sent):
    box = {"title": "Box", "properties": {"size": SIZE, "inner": {"$ref": "#/$defs/Box"}}}
    properties = {"box": {"$ref": "#/$defs/Box"}, "id": {"oneOf": [{"const": 1}]}}
    parameters = {"type": "object", "properties": properties, "$defs": {"Box": box}}

    body = sent("OLLAMA", Request("Hi", tools=[FIND | {"parameters": parameters}]))

    assert body["tools"][0]["function"]["parameters"]["properties"] == {
        "box": {
            "properties": {
                "size": {"type": "integer", "description": '{"minimum": 1}'},
                "inner": {"description": '{"$ref": "#/$defs/Box"}'},
            }
        },
        "id": {"anyOf": [{"description": '{"const": 1}'}]},
    }


def test_a_later_system_turn_keeps_its_place_at_anthropic(server, sent):
    messages = turns("system", "user", "system", "assistant", "system", "user")
    request = Request("", messages=messages)
    tagged = [{"role": "user", "content": f"<system>{number}</system>"} for number in range(5)]

    body = sent("ANTHROPIC", request)
    assert (body["system"], body["messages"]) == ("0", [*messages[1:4], tagged[4], messages[5]])

    server.answer = in_turn(Status(400, "role 'system' is not supported on this model"), "Hello")
    assert sent("ANTHROPIC", request)["messages"][:2] == [messages[1], tagged[2]]


def test_a_reference_with_other_keywords_is_inlined_for_strict_mode(sent):
    size = {"$ref": "#/$defs/Size"}
    schema = closed(a=size | {"description": "A."}, b=size) | {"$defs": {"Size": SIZE}}

    given = sent("OPENAI", Request("Hi", output_schema=schema))["text"]["format"]

    assert given["strict"]
    assert given["schema"]["properties"] == {"a": SIZE | {"description": "A."}, "b": size}


def test_a_root_that_is_no_object_is_wrapped_and_its_answer_unwrapped(server, client_for):
    items = {"anyOf": [{"$ref": "#/$defs/Size"}, {"$ref": "#"}]}
    schema = {"type": "array", "items": items, "$defs": {"Size": SIZE}}
    server.answer = '{"evalreg_answer": [1.50, [2]]}'

    reply = client_for("OPENAI").complete(Request("Hi", output_schema=schema))

    assert reply.text == "[1.50, [2]]"
    items = {"anyOf": [{"$ref": "#/$defs/Size"}, {"$ref": "#/properties/evalreg_answer"}]}
    wrapped = closed(evalreg_answer={"type": "array", "items": items}) | {"$defs": {"Size": SIZE}}
    given = server.calls[0].body["text"]["format"]
    assert (given["schema"], given["strict"]) == (wrapped, True)


def test_a_chat_server_gets_the_root_wrapped_once_it_asks_for_an_object(server, client_for):
    refusal = Status(
        400, "schema must be a JSON Schema of 'type: \"object\"', got 'type: \"array\"'"
    )
    server.answer = in_turn(refusal, json.dumps({"evalreg_answer": []}))

    reply = client_for(CHAT).complete(Request("Hi", output_schema={"type": "array"}))

    first, second = (call.body["response_format"]["json_schema"] for call in server.calls)
    assert (first["schema"], first["strict"]) == ({"type": "array"}, False)
    assert (second["schema"]["type"], reply.text) == ("object", "[]")


def test_gemini_gets_a_signature_on_the_calls_of_a_case_s_messages(server, sent):
    def signature(model):
        body = sent(CHAT, Request("", messages=CALLED, tools=[FIND]), model)
        return body["messages"][1]["tool_calls"][0].get("extra_content")

    skip = {"google": {"thought_signature": "skip_thought_signature_validator"}}
    assert [signature("gemini-3-pro"), signature("tiny")] == [skip, None]
    server.answer = in_turn(Status(400, "Function call is missing a thought_signature."), "Late.")
    assert signature("an-alias") == skip


def test_reasoning_that_goes_back_to_the_server_is_asked_for_encrypted(server, sent):
    request = Request("Hi", tools=[FIND])
    assert sent("OPENAI", request, "my-deployment")["include"] == ["reasoning.encrypted_content"]
    assert "include" not in sent("OPENAI", request, "gpt-4.1")

    refusal = Status(400, "Encrypted content is not supported with this model.")
    server.answer = in_turn(refusal, Tools([("find", {})]))
    assert "include" not in sent("OPENAI", request, "my-deployment")


def test_ollama_takes_its_key_and_the_highest_level_of_thinking(server):
    environment = Environment({"OLLAMA_BASE_URL": server.url, "OLLAMA_API_KEY": KEY}, {})

    with connect(ModelSettings("OLLAMA", "tiny", None, {"think": "max"}), environment) as client:
        client.complete(QUESTION)

    (call,) = server.calls
    assert (call.body["think"], call.headers["Authorization"]) == ("max", f"Bearer {KEY}")


@pytest.mark.parametrize(
    ("name", "takes_it"),
    [
        *((name, False) for name in ("opus-4-7", "opus-5", "sonnet-5", "haiku-5-5", "fable-5")),
        *((name, True) for name in ("opus-4-6", "opus-4-20250514", "sonnet-4-5", "haiku-4-5")),
    ],
)
def test_a_converted_suite_has_no_temperature_where_it_is_refused(tmp_path, name, takes_it):
    test = {"vars": {"q": "Hi"}, "assert": [{"type": "contains", "value": "a"}]}
    config = {"prompts": ["{{q}}"], "providers": [f"anthropic:claude-{name}"], "tests": [test]}
    (tmp_path / "config.json").write_text(json.dumps(config))

    converted = convert(tmp_path / "config.json")

    assert ("temperature" in yaml.safe_load(converted.files[converted.suites[0]])) == takes_it
