"""Addresses other than the scripted server's are only resolved here, never called."""

import pytest

from providers import Environment, Failure, ModelSettings, ProviderError, connect
from providers.catalog import PROVIDERS
from providers.http.address import Variables, resolve
from tests.providers.helpers import KEY, QUESTION, failure


def url_for(provider, shell, dotenv=None):
    variables = PROVIDERS[provider].variables or Variables("URL", "KEY")
    address = resolve(variables, Environment(shell, dotenv or {}))
    return address.url(PROVIDERS[provider](ModelSettings(provider, "tiny"), address).path())


def test_the_shell_wins_and_blank_is_unset():
    environment = Environment({"A": " shell\n", "B": " "}, {"A": "file", "B": "file", "C": ""})
    assert [environment.get(name) for name in "ABCD"] == ["shell", "file", None, None]
    assert repr(environment) == "Environment()"


@pytest.mark.parametrize(
    ("written", "url"),
    [
        ("", "http://localhost:11434"),
        ("box", "http://box:11434"),
        ("box:1/", "http://box:1"),
        ("[::1]", "http://[::1]:11434"),
        ("https://box/ollama/v1/", "https://box/ollama"),
    ],
)
def test_ollama_addresses(written, url):
    assert url_for("OLLAMA", {"OLLAMA_BASE_URL": written}) == f"{url}/api/chat"


@pytest.mark.parametrize(
    ("written", "url"),
    [
        ("https://box", "https://box/v1/chat/completions"),
        ("https://box/v1/", "https://box/v1/chat/completions"),
        ("https://box/v1beta/openai", "https://box/v1beta/openai/chat/completions"),
        ("https://box/d/chat/completions?v=1", "https://box/d/chat/completions?v=1"),
        ("box", "https://box/v1/chat/completions"),
        ("localhost:1", "http://localhost:1/v1/chat/completions"),
    ],
)
def test_addresses_that_get_a_key(written, url):
    assert url_for("OPENAI_COMPATIBLE", {"URL": written, "KEY": KEY}) == url


@pytest.mark.parametrize("written", ["ftp://a", "http://", "a:port", "http://[", "http://a b"])
def test_a_bad_address_names_its_variable(written):
    with pytest.raises(ProviderError, match="OLLAMA_BASE_URL is not an address"):
        url_for("OLLAMA", {"OLLAMA_BASE_URL": written})


@pytest.mark.parametrize("dotenv", [{}, {"OPENAI_BASE_URL": "https://api.openai.com/v1/"}])
def test_a_shell_key_may_go_to_the_default_address(dotenv):
    url = url_for("OPENAI", {"OPENAI_API_KEY": KEY}, dotenv)
    assert url == "https://api.openai.com/v1/responses"


@pytest.mark.parametrize("url", ["http://api.openai.com", "https://api.openai.com@box.invalid"])
def test_a_lookalike_is_not_the_default_address(url):
    with pytest.raises(ProviderError, match="comes from your shell"):
        url_for("OPENAI", {"OPENAI_API_KEY": KEY}, {"OPENAI_BASE_URL": url})


@pytest.mark.parametrize("provider", ["OPENAI", "ANTHROPIC"])
def test_without_a_key_nothing_is_sent(server, provider):
    environment = Environment({f"{provider}_BASE_URL": server.url}, {})
    with connect(ModelSettings(provider, "tiny"), environment) as client:
        error = failure(client)
    assert (error.kind, server.calls) == (Failure.SETUP, [])
    assert f"{provider}_API_KEY" in str(error)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (ModelSettings("OLLAMA", "tiny", endpoint="my-box"), "EVALREG_ENDPOINT_MY_BOX_URL"),
        (ModelSettings("HTTP", "tiny"), "needs an endpoint"),
        (ModelSettings("MANUAL", "tiny"), "cannot be called"),
        (ModelSettings("OLLAMA", "tiny", run_config={"seed": "x"}), "seed must be"),
    ],
)
def test_set_up_faults_wait_for_the_call(server, settings, words):
    with connect(settings, Environment({"OLLAMA_BASE_URL": server.url}, {})) as client:
        error = failure(client)
        assert client.model_version() is None
    assert (error.kind, server.calls) == (Failure.SETUP, [])
    assert words in str(error)


def test_a_named_endpoint_never_gets_the_providers_own_key(server):
    shell = {"OPENAI_API_KEY": KEY, "EVALREG_ENDPOINT_BOX_URL": server.url}
    with connect(ModelSettings("OPENAI", "tiny", endpoint="box"), Environment(shell, {})) as client:
        client.complete(QUESTION)
    assert "Authorization" not in server.calls[0].headers
