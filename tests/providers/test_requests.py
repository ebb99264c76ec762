"""What an endpoint's variables and `runConfig` add to a request."""

from urllib.parse import urlsplit

import pytest

from providers import Environment, ModelSettings, connect, settings_faults, setup_fault
from providers.catalog import PROVIDERS
from providers.dialects.openai_compatible import OpenAICompatible
from providers.http.address import Variables, resolve
from tests.model_server import Status
from tests.providers.helpers import QUESTION, failure, raw_json

CHAT = ModelSettings("OPENAI_COMPATIBLE", "tiny", endpoint="x")
SECRET = "0123456789abcdef"


def variables(**values):
    return {f"EVALREG_ENDPOINT_X_{name}": value for name, value in values.items()}


def test_an_endpoint_has_its_own_headers_and_exact_path(server):
    shell = variables(
        URL=f"{server.url}/ignored?a=1",
        KEY="replaced",
        HEADERS=f"api-key: {SECRET}\n\nauthorization: Token {SECRET[::-1]}",
        PATH="/v1/chat/completions?api-version=2",
    )
    with connect(CHAT, Environment(shell, {})) as client:
        server.answer = f"{SECRET} {SECRET[::-1]}"
        assert client.complete(QUESTION).text == "[redacted] [redacted]"
        server.answer = Status(401, SECRET)
        assert SECRET not in str(failure(client))
    call = server.calls[0]
    assert (call.query, call.headers["api-key"]) == ("a=1&api-version=2", SECRET)
    assert call.headers.get_all("Authorization") == [f"Token {SECRET[::-1]}"]


@pytest.mark.parametrize(
    ("secret", "from_file"),
    [("HEADERS", "URL"), ("HEADERS", "PATH"), ("KEY", "PATH"), ("KEY", "HEADERS")],
)
def test_a_file_cannot_steer_a_secret_from_the_shell(closed_url, secret, from_file):
    values = {"URL": closed_url, "KEY": SECRET, "HEADERS": f"a: {SECRET}", "PATH": "/p"}
    shell = variables(**{name: values[name] for name in {"URL", secret} - {from_file}})
    dotenv = variables(**{from_file: values[from_file]})
    assert "The key was not sent" in setup_fault(CHAT, Environment(shell, dotenv))
    assert setup_fault(CHAT, Environment({}, shell | dotenv)) is None


@pytest.mark.parametrize(
    "given", [{"HEADERS": SECRET}, {"HEADERS": f"Host: {SECRET}"}, {"PATH": f"//{SECRET}"}]
)
def test_a_bad_header_or_path_is_named_and_not_quoted(closed_url, given):
    fault = setup_fault(CHAT, Environment(variables(URL=closed_url, **given), {}))
    assert (f"X_{next(iter(given))} is not" in fault, SECRET in fault) == (True, False)


def test_extra_body_is_sent_over_ours(server, client_for):
    extra = {"keep_alive": 0, "options": {"stop": ["x"]}}
    client_for("OLLAMA", seed=3, extraBody=extra).complete(QUESTION)
    body = server.calls[0].body
    assert (body["keep_alive"], body["options"]) == (0, {"seed": 3, "stop": ["x"]})


@pytest.mark.parametrize(
    "key", ["model", "messages", "input", "tools", "stream", "store", "api_key"]
)
def test_extra_body_cannot_change_what_is_tested(key):
    faults = settings_faults(provider="OPENAI", run_config={"extraBody": {key: 1}}, endpoint=None)
    assert "extraBody" in faults["runConfig"][0]


@pytest.mark.parametrize(
    ("host", "store"),
    [("api.openai.com", False), ("eu.api.openai.com", False), ("notapi.openai.com.invalid", None)],
)
def test_openai_is_told_not_to_store_a_chat(host, store):
    address = resolve(Variables.of_endpoint("x"), Environment(variables(URL=f"https://{host}"), {}))
    assert OpenAICompatible(CHAT, address).body(QUESTION).get("store") is store


def test_anthropic_gets_the_reasoning_effort(server, client_for):
    client_for("ANTHROPIC", reasoningEffort="low").complete(QUESTION)
    assert server.calls[0].body["output_config"] == {"effort": "low"}


@pytest.mark.parametrize("name", ["gpt-oss:20b", "my-copy"])
def test_gpt_oss_gets_a_level_of_thinking(server, name):
    listed = {"name": "my-copy", "digest": "d", "details": {"family": "gptoss"}}
    server.tags = raw_json({"models": [listed]})
    environment = Environment({"OLLAMA_BASE_URL": server.url}, {})
    with connect(ModelSettings("OLLAMA", name, run_config={"think": False}), environment) as client:
        client.model_version()
        client.complete(QUESTION)
    assert server.calls[0].body["think"] == "low"


@pytest.mark.parametrize("host", ["127.0.0.1:%d", "0.0.0.0:%d", ":%d", "http://0.0.0.0:%d"])
def test_ollamas_own_variable_is_honoured(server, closed_url, host):
    ours = {"OLLAMA_HOST": host % urlsplit(server.url).port}
    for shell in (ours, {"OLLAMA_HOST": closed_url, "OLLAMA_BASE_URL": server.url}):
        environment = Environment(shell, {})
        assert resolve(PROVIDERS["OLLAMA"].variables, environment).origin == server.url
