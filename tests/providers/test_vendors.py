import pytest

from providers.vendors import vendor_at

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
