"""Every provider, by the name that users write."""

from providers.anthropic import Anthropic
from providers.application import Application
from providers.base import Provider
from providers.ollama import Ollama
from providers.openai import OpenAI
from providers.openai_compatible import OpenAICompatible

PROVIDERS: dict[str, type[Provider]] = {
    "OLLAMA": Ollama,
    "OPENAI": OpenAI,
    "OPENAI_COMPATIBLE": OpenAICompatible,
    "ANTHROPIC": Anthropic,
    "HTTP": Application,
}

PROVIDER_NAMES = tuple(PROVIDERS)
