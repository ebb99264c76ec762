"""Whose list of prices applies to a call. A vendor has the name that genai-prices gives it."""

import re
from urllib.parse import urlsplit

MAX_VENDOR_LENGTH = 40

_BY_DOMAIN = {
    "api.openai.com": "openai",
    "api.anthropic.com": "anthropic",
    "openai.azure.com": "azure",
    "cognitiveservices.azure.com": "azure",
    "services.ai.azure.com": "azure",
    "generativelanguage.googleapis.com": "google",
    "api.cerebras.ai": "cerebras",
    "api.deepseek.com": "deepseek",
    "api.fireworks.ai": "fireworks",
    "api.groq.com": "groq",
    "api.mistral.ai": "mistral",
    "api.together.xyz": "together",
    "api.x.ai": "x-ai",
    "openrouter.ai": "openrouter",
}
_BY_VARIABLE = {
    "OPENAI_BASE_URL": "openai",
    "ANTHROPIC_BASE_URL": "anthropic",
    "AZURE_OPENAI_ENDPOINT": "azure",
}
_CLOSED = {"openai": r"gpt-(?!oss)|o\d", "anthropic": "claude-", "google": "gemini-"}


def vendor_of_closed(model: str | None) -> str | None:
    """Names the maker of a model that nobody can run locally, for when no address is known."""
    return next((vendor for vendor, name in _CLOSED.items() if re.match(name, model or "")), None)


def at_tier(vendor: str | None, tier: str | None) -> str | None:
    """A tier of service has a list of prices of its own, such as `openai/priority`."""
    return f"{vendor}/{tier}" if vendor and tier else vendor


def vendor_at(url: str, variable: str | None = None) -> str | None:
    """Names the vendor at an address, which came from `variable`.

    A vendor's own variable stands for it at any other address, since that is usually a gateway.
    """
    host = f".{urlsplit(url).hostname}"
    known = (vendor for domain, vendor in _BY_DOMAIN.items() if host.endswith(f".{domain}"))
    return next(known, _BY_VARIABLE.get(variable or ""))
