"""Each model provider against a real Ollama server, which speaks all four dialects."""

import json
import os
import threading

import pytest

from evaluation.engine.calls import answer_case
from evaluation.engine.run import Run
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.prompt import Prompt
from providers import Environment, Failure, ModelSettings, Request, connect
from tests.evaluation.builders import make_case
from tests.providers.helpers import failure

# Read on import, before any fixture isolates the environment.
MODEL = os.environ.get("EVALREG_LIVE_MODEL", "").strip()
URL = os.environ.get("OLLAMA_BASE_URL", "").strip()

pytestmark = [
    pytest.mark.live,
    pytest.mark.skipif(not MODEL, reason="EVALREG_LIVE_MODEL is not set"),
]
every_dialect = pytest.mark.parametrize(
    "provider", ["OLLAMA", "OPENAI", "OPENAI_COMPATIBLE", "ANTHROPIC"]
)


def live(provider, model=MODEL, temperature=0, **run_config):
    assert URL, "Set OLLAMA_BASE_URL to the server that has the model."
    settings = ModelSettings(provider, model, temperature, run_config, endpoint="live")
    return connect(settings, Environment({"EVALREG_ENDPOINT_LIVE_URL": URL}, {}))


@every_dialect
def test_answers(provider):
    request = Request("What is the capital of France?", "Answer briefly.", json_output=False)
    with live(provider, numPredict=64) as client:
        reply = client.complete(request)
    assert "Paris" in reply.text
    assert not reply.cut_off
    assert reply.input_tokens
    assert reply.output_tokens


@pytest.mark.parametrize("provider", ["OLLAMA", "OPENAI", "OPENAI_COMPATIBLE"])
def test_json_mode_is_accepted(provider):
    with live(provider, numPredict=16) as client:
        reply = client.complete(Request("Give the capital of France as JSON."))
    assert reply.text.lstrip().startswith("{")


@every_dialect
def test_cut_off(provider):
    with live(provider, numPredict=16) as client:
        reply = client.complete(Request("Write a long story about a ship.", json_output=False))
    assert reply.cut_off
    assert reply.text


@every_dialect
def test_missing_model(provider):
    with live(provider, model="no-such-model") as client:
        error = failure(client)
    assert error.kind is Failure.SETUP
    assert "no-such-model" in str(error)


def test_a_seed_repeats_and_each_repeat_differs():
    with live("OLLAMA", temperature=1.5, seed=7, numPredict=12) as client:
        first, again, other = (
            client.complete(Request("Invent a story.", json_output=False, repeat=repeat)).text
            for repeat in (1, 1, 2)
        )
    assert first == again != other


def test_model_version_is_the_digest():
    with live("OLLAMA") as client:
        assert len(client.model_version()) == 64


def test_context_overflow_is_an_error_and_not_a_shortened_prompt():
    with live("OLLAMA", contextWindow=256, numPredict=8) as client:
        error = failure(client, Request("parcel " * 3000))
    assert error.kind is Failure.REQUEST
    assert "contextWindow" in str(error)


@every_dialect
def test_calls_a_tool_and_answers_from_its_result(provider):
    city = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    tool = {"name": "get_weather", "description": "Gives a city's weather.", "parameters": city}
    prompt = Prompt("", "NONE", output_format="TEXT", tools=[tool], max_steps=2)
    case = make_case(
        inputPayload=None,
        messages=[{"role": "user", "content": "What is the weather in Oslo?"}],
        toolResults={"get_weather": "It is snowing in Oslo."},
        requiredFacts=["snow"],
        checks=[
            {"type": "toolCalls", "value": [{"name": "get_weather", "arguments": {"city": "Oslo"}}]}
        ],
    )
    experiment = Experiment(prompt=prompt, version="v1", model_name=MODEL, provider=provider)
    with live(provider, numPredict=96) as client:
        answer, _ = answer_case(
            experiment, case, client, experiment.request(case), threading.Event()
        )
    assert Run(None, case, answer=answer).score(prompt, provider).passed, answer


@pytest.mark.parametrize("provider", ["OLLAMA", "OPENAI", "OPENAI_COMPATIBLE"])
def test_a_schema_shapes_the_answer(provider):
    schema = {"type": "object", "properties": {"kind": {"enum": ["zq"]}}, "required": ["kind"]}
    with live(provider, numPredict=32) as client:
        reply = client.complete(Request("Name a kind of fruit.", output_schema=schema))
    assert json.loads(reply.text)["kind"] == "zq"
