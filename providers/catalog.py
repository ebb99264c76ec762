"""Every provider by the name that users write, and the faults in settings for one."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from providers.dialects.anthropic import Anthropic
from providers.dialects.application import Application
from providers.dialects.base import Provider
from providers.dialects.ollama import Ollama
from providers.dialects.openai import OpenAI
from providers.dialects.openai_compatible import OpenAICompatible
from providers.dialects.schemas import has_map
from providers.dialects.sight import ollama_fault
from providers.run_config import run_config_faults

PROVIDERS: dict[str, type[Provider]] = {
    "OLLAMA": Ollama,
    "OPENAI": OpenAI,
    "OPENAI_COMPATIBLE": OpenAICompatible,
    "ANTHROPIC": Anthropic,
    "HTTP": Application,
}

PROVIDER_NAMES = tuple(PROVIDERS)

PYTHON, COMMAND = "PYTHON", "COMMAND"
CODE_PROVIDERS = (PYTHON, COMMAND)
"""These providers are not in the table, so that `connect` can never run code."""
APPLICATIONS = ("HTTP", *CODE_PROVIDERS)
"""These providers get a case's input, and no prompt."""

_ENDPOINT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


def attachment_fault(provider: str, media_types: Collection[str]) -> str | None:
    """Says why the provider cannot take such files, if that is known without asking its server."""
    return ollama_fault(media_types) if provider == "OLLAMA" else None


def settings_faults(
    *, provider: str, run_config: Any, endpoint: str | None
) -> dict[str, list[str]]:
    """Gives the faults by field. It reads no environment, since the worker's may differ."""
    faults = {
        "runConfig": run_config_faults(run_config) or _effort_faults(provider, run_config),
        "endpoint": _endpoint_faults(provider, endpoint),
    }
    return {field: messages for field, messages in faults.items() if messages}


def _effort_faults(provider: str, run_config: Mapping[str, Any] | None) -> list[str]:
    if provider == "ANTHROPIC" and (run_config or {}).get("reasoningEffort") in ("none", "minimal"):
        return ["For ANTHROPIC, reasoningEffort must be one of low, medium, high, xhigh, max."]
    return []


def prompt_faults(
    provider: str, tools: Sequence[Mapping[str, Any]], output_schema: Mapping[str, Any] | None
) -> Iterator[str]:
    """Says why this provider cannot take a prompt's tools or its schema."""
    for tool in tools if provider in ("OPENAI", "ANTHROPIC") else ():
        if "." in tool["name"]:
            yield f"{provider} takes no '.' in a tool's name. Rename '{tool['name']}'."
    if provider == "ANTHROPIC" and output_schema and has_map(output_schema):
        yield (
            "ANTHROPIC can write only the keys that outputSchema names, and it has an object with "
            "free keys. List them under properties, or use a jsonSchema check in its place."
        )


def _endpoint_faults(provider: str, endpoint: str | None) -> list[str]:
    if endpoint is None or endpoint == "":
        if provider in PROVIDERS and PROVIDERS[provider].variables is None:
            return [
                f"{provider} needs an endpoint: a name such as my-server, "
                "whose address is in EVALREG_ENDPOINT_MY_SERVER_URL."
            ]
    elif not (isinstance(endpoint, str) and _ENDPOINT_NAME.fullmatch(endpoint)):
        return [
            "endpoint must be a name of up to 64 letters, digits, '-' and '_', not an address. "
            "The address goes in EVALREG_ENDPOINT_<NAME>_URL."
        ]
    return []


def unsent_keys(provider: str, run_config: Mapping[str, Any] | None) -> list[str]:
    """The keys that look as if they applied, and that this provider never uses."""
    used = (*PROVIDERS["HTTP" if provider in CODE_PROVIDERS else provider].sends, "timeoutSeconds")
    return [
        name for name, value in (run_config or {}).items() if name not in used and value is not None
    ]
