import json

import pytest

from providers import Environment, ModelSettings, Request, connect
from providers.vendors import vendor_at
from tests.model_server import ModelServer, Raw

NAMED = "EVALREG_ENDPOINT_MINE_URL"


@pytest.mark.parametrize(
    ("url", "variable", "vendor"),
    [
        ("http://127.0.0.1:4000", "OPENAI_BASE_URL", "openai"),
        ("https://gateway.example", "ANTHROPIC_BASE_URL", "anthropic"),
        ("https://api.deepseek.com/v1", "OPENAI_BASE_URL", "deepseek"),
        ("https://mine.openai.azure.com", NAMED, "azure"),
        ("https://eu.api.openai.com", NAMED, "openai"),
        ("https://api.openai.com.example", NAMED, None),
        ("http://127.0.0.1:8000", NAMED, None),
        ("http://127.0.0.1:11434", "OLLAMA_BASE_URL", None),
    ],
)
def test_a_vendor_is_known_by_its_address_or_else_by_its_variable(url, variable, vendor):
    assert vendor_at(url, variable) == vendor


@pytest.mark.parametrize(("tier", "vendor"), [("default", "openai"), ("flex", "openai/flex")])
def test_a_reply_s_tier_of_service_chooses_its_prices(tier, vendor):
    with ModelServer() as server:
        server.answer = Raw(json.dumps({"output": [], "service_tier": tier}).encode())
        variables = {"OPENAI_BASE_URL": f"{server.url}/v1", "OPENAI_API_KEY": "sk-test"}
        client = connect(ModelSettings("OPENAI", "gpt-5"), Environment(variables, {}))

        assert client.complete(Request("Hi", json_output=False)).vendor == vendor
        client.close()
