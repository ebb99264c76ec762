"""History, tools, the tool loop and schemas, in every dialect."""

import json
import threading

import pytest

from evaluation.engine.calls import answer_case
from evaluation.engine.run import Run
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.prompt import Prompt
from evaluation.scoring.answer import Answer
from providers import Request
from tests.evaluation.builders import make_case
from tests.model_server import INPUT_TOKENS, SERVED_MODEL, SIGNATURE, Tools
from tests.providers.helpers import KEY, QUESTION, in_turn, raw_json

CHAT = "OPENAI_COMPATIBLE"
PARAMETERS = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
FIND = {"name": "find", "description": "Finds an order.", "parameters": PARAMETERS}
CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"id": 7}'}}
HISTORY = [
    {"role": "developer", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Order 7?"}]},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "late"},
]
SYSTEM, USER = {"role": "system", "content": "Be brief."}, {"role": "user", "content": "Order 7?"}
CALLS_FIND = {"type": "toolCalls", "value": [{"name": "find", "arguments": {"id": 7}}]}
NESTED = [{"type": "function", "function": FIND}]


@pytest.fixture(params=["OLLAMA", "OPENAI", CHAT, "ANTHROPIC"])
def dialect(request):
    return request.param


@pytest.fixture
def attempt(server, client_for, dialect):
    """Takes the model's replies and a case's fields. Gives the answer and its result."""

    def make(*replies, prompt=None, **fields):
        server.answer = in_turn(*replies)
        prompt = Prompt("Help.", output_format="TEXT", **{"tools": [FIND]} | (prompt or {}))
        experiment, case = (
            Experiment(prompt=prompt, version="v1", model_name="tiny", provider=dialect),
            make_case(**fields),
        )
        asked = client_for(dialect), experiment.request(case), threading.Event()
        answer = answer_case(experiment, case, *asked).answer
        return answer, Run(None, case, answer=answer).score(prompt, experiment.provider)

    return make


def test_history_and_tools_are_sent_in_the_dialect_s_own_form(server, client_for, dialect):
    client_for(dialect).complete(Request("", messages=HISTORY, tools=[FIND]))

    body = server.calls[0].body
    assert (body.get("messages") or body["input"], body["tools"]) == {
        "OLLAMA": (
            [
                SYSTEM,
                USER,
                {
                    "role": "assistant",
                    "content": "",
                    "tool_calls": [
                        {"id": "c1", "function": {"name": "find", "arguments": {"id": 7}}}
                    ],
                },
                {"role": "tool", "content": "late", "tool_name": "find", "tool_call_id": "c1"},
            ],
            NESTED,
        ),
        "OPENAI": (
            [
                SYSTEM,
                USER,
                {"type": "function_call", "call_id": "c1", **CALL["function"]},
                {"type": "function_call_output", "call_id": "c1", "output": "late"},
            ],
            [{"type": "function", "strict": False, **FIND}],
        ),
        CHAT: ([SYSTEM, USER, HISTORY[2] | {"content": ""}, HISTORY[3]], NESTED),
        "ANTHROPIC": (
            [
                USER,
                {
                    "role": "assistant",
                    "content": [
                        {"type": "tool_use", "id": "c1", "name": "find", "input": {"id": 7}}
                    ],
                },
                {
                    "role": "user",
                    "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "late"}],
                },
            ],
            [{"name": "find", "description": "Finds an order.", "input_schema": PARAMETERS}],
        ),
    }[dialect]
    assert body.get("system") == ("Be brief." if dialect == "ANTHROPIC" else None)
    assert not {"format", "response_format", "text"} & body.keys(), "JSON mode bars a call"


@pytest.mark.parametrize("strict", [True, False])
def test_a_schema_is_sent_as_the_server_takes_it(server, client_for, dialect, strict):
    closed = PARAMETERS | {"additionalProperties": False}
    bounded = PARAMETERS | {"properties": {"id": {"type": "integer", "minimum": 1}}}
    schema = closed if strict else bounded

    client_for(dialect).complete(Request("Order 7?", output_schema=schema))

    in_words = {"properties": {"id": {"type": "integer", "description": '{"minimum": 1}'}}}
    described = closed if strict else closed | in_words
    named = {"name": "answer", "schema": schema, "strict": strict}
    key, sent = {
        "OLLAMA": ("format", schema),
        "OPENAI": ("text", {"format": {"type": "json_schema", **named}}),
        CHAT: ("response_format", {"type": "json_schema", "json_schema": named}),
        "ANTHROPIC": ("output_config", {"format": {"type": "json_schema", "schema": described}}),
    }[dialect]
    assert server.calls[0].body[key] == sent


def test_the_schema_is_checked_here_too(attempt):
    prompt = {"tools": None, "output_schema": PARAMETERS}
    assert attempt('{"id": 7}', prompt=prompt, requiredFacts=["7"])[1].passed
    for answer in ('{"id": "7"}', "It is 7"):
        (reason,) = attempt(answer, prompt=prompt, requiredFacts=["7"])[1].failure_reasons
        assert "does not fit outputSchema" in reason


def test_results_are_fed_back_until_the_model_answers(server, attempt):
    choices = [{"arguments": {"id": 7}, "result": {"late": True}}, {"result": "unknown"}]
    both = Tools([("find", {"id": 7, "spare": 1}), ("find", {"id": 8})], "Looking.")

    answer, result = attempt(
        *(both, Tools([("find", {"id": 9})]), "It is late."),
        toolResults={"find": {"byArguments": choices}},
        checks=[CALLS_FIND | {"match": "inOrder"}],
        requiredFacts=["late"],
    )

    assert (result.passed, answer.raw_output) == (True, "It is late.")
    assert answer.usage.input_tokens == 3 * INPUT_TOKENS
    contents = [turn["content"] for turn in answer.transcript]
    assert contents == ["Looking.", {"late": True}, "unknown", "", "unknown"]
    steps = [(step.model, step.usage.input_tokens, step.call_count) for step in answer.steps]
    assert steps == [(SERVED_MODEL, INPUT_TOKENS, calls) for calls in (2, 1, 0)]
    assert answer.latency_ms == sum(step.usage.latency_ms for step in answer.steps)
    assert Answer.from_dict(answer.as_dict()) == answer
    assert SIGNATURE not in repr(answer)
    second, third = (json.dumps(call.body) for call in server.calls[1:])
    assert SIGNATURE in second
    assert second.count('"id0"') == second.count('"id1"') == 2, "each result names its call"
    assert second.index('{\\"late\\": true}') < second.index("unknown")
    assert third.count("unknown") == 2


def test_with_no_results_the_first_call_is_the_answer(server, attempt):
    answer, result = attempt(Tools([("find", {"id": 7})]), checks=[CALLS_FIND])
    assert (result.passed, len(server.calls)) == (True, 1)
    assert json.loads(answer.raw_output) == {"toolCalls": CALLS_FIND["value"]}


def test_a_call_s_arguments_do_not_stand_in_for_the_answer(attempt):
    _, result = attempt(Tools([("find", {"id": 7})]), checks=[CALLS_FIND], requiredFacts=["7"])
    assert [check.passed for check in result.check_results] == [False, True]


def test_calls_that_are_not_a_list_have_no_name(server, client_for):
    server.answer = raw_json({"answer": "x", "tool_calls": "refund(7)"})
    assert [call.name for call in client_for("HTTP").complete(QUESTION).tool_calls] == [""]


@pytest.mark.parametrize(
    ("reply", "calls"),
    [({}, None), ({"toolCalls": None}, None), ({"toolCalls": []}, ()), ({"tool_calls": []}, ())],
)
def test_an_application_that_is_silent_on_calls_has_not_denied_any(
    server, client_for, reply, calls
):
    server.answer = raw_json({"answer": "x", **reply})
    assert client_for("HTTP").complete(QUESTION).tool_calls == calls


@pytest.mark.parametrize(
    ("named", "kept"),
    [(f"m-{KEY}\0", "m-[redacted]\ufffd"), ("m" * 500, "m" * 200), (" ", None), (["m"], None)],
)
def test_the_model_that_a_reply_names_is_safe_to_store(server, client_for, named, kept):
    server.answer = raw_json({"model": named, "choices": [{"message": {"content": "x"}}]})
    assert client_for(CHAT).complete(QUESTION).model == kept


def test_a_call_does_not_pass_checks_that_only_forbid_words(attempt):
    _, result = attempt(Tools([("find", {"id": 7})]), forbiddenClaims=["refund"])
    assert "no check of the case asks for one" in result.failure_reasons[0]


@pytest.mark.parametrize(
    ("call", "calls_made", "words"),
    [
        (("find", '{"id": 7'), 1, "are not a JSON object"),
        (("find", {"id": "7"}), 1, "do not fit its parameters"),
        (("fnd", {"id": 7}), 1, "'fnd', which is not a tool. Did you mean 'find'?"),
        (("find", {"id": 8}), 1, "find(id=8), for which toolResults has no result"),
        (("find", {"id": 7}), 3, "still calling tools after 3 steps"),
    ],
)
def test_a_loop_that_cannot_go_on_fails_with_its_reason(server, attempt, call, calls_made, words):
    _, result = attempt(
        *[Tools([call])] * 4,
        prompt={"max_steps": 3},
        toolResults={"find": {"byArguments": [{"arguments": {"id": 7}, "result": None}]}},
        checks=[{"type": "toolCalls", "value": ["refund"], "negate": True}],
    )
    assert (result.status, len(server.calls)) == ("FAILED", calls_made)
    assert words in result.failure_reasons[0]


def test_a_key_in_a_call_is_redacted_and_cannot_pass_a_check_against_it(attempt):
    no_key = {"type": "regex", "value": "sk-test", "negate": True}
    answer, result = attempt(Tools([("find", {"id": 7, "key": KEY})]), checks=[CALLS_FIND, no_key])
    assert KEY not in repr(answer)
    assert result.status == "ERROR"


@pytest.mark.parametrize(
    ("body", "config"),
    [
        ({"answer": "Late.", "toolCalls": [{"name": "find", "args": {"id": 7}}]}, {}),
        ({"message": {"content": None, "tool_calls": [CALL]}}, {"answerPath": "message.content"}),
    ],
)
def test_an_application_can_report_its_calls(server, client_for, body, config):
    server.answer = raw_json(body)
    (call,) = client_for("HTTP", **config).complete(QUESTION).tool_calls
    assert (call.name, call.arguments) == ("find", {"id": 7})


def test_an_application_gets_the_messages_beside_the_input(server, client_for):
    client_for("HTTP").complete(Request("", input_payload={"a": 1}, messages=HISTORY))
    assert server.calls[0].body == {"a": 1, "messages": HISTORY}
