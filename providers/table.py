"""Every provider, by the name that users write."""

from providers.dialects.anthropic import Anthropic
from providers.dialects.application import Application
from providers.dialects.base import Provider
from providers.dialects.ollama import Ollama
from providers.dialects.openai import OpenAI
from providers.dialects.openai_compatible import OpenAICompatible

PROVIDERS: dict[str, type[Provider]] = {
    "OLLAMA": Ollama,
    "OPENAI": OpenAI,
    "OPENAI_COMPATIBLE": OpenAICompatible,
    "ANTHROPIC": Anthropic,
    "HTTP": Application,
}

PROVIDER_NAMES = tuple(PROVIDERS)

PYTHON = "PYTHON"
"""Not in the table, so that `connect` can never run code."""
APPLICATIONS = ("HTTP", PYTHON)
"""They get a case's input, and no prompt."""
