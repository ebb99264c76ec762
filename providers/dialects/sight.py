"""Which files a server is known not to show its model. Some answer as if none had been sent."""

from collections.abc import Collection
from typing import Any

from providers.attachments import KINDS, PDF
from providers.wire.bodies import dig

_NOT_FOR_OLLAMA = ("image/gif", PDF)


def ollama_fault(media_types: Collection[str]) -> str | None:
    """This holds for each dialect that Ollama speaks."""
    if labels := [KINDS[each].label for each in _NOT_FOR_OLLAMA if each in media_types]:
        return (
            f"Ollama cannot show a model a {' or a '.join(labels)}. Attach it as PNG, JPEG or "
            "WebP, or use another provider."
        )
    return None


def shown_fault(shown: Any, model_name: str, media_types: Collection[str]) -> str | None:
    """Reads what a server said to /api/show, which only Ollama answers."""
    if not isinstance(shown, dict) or not shown.keys() & {"capabilities", "model_info"}:
        return None
    capabilities = dig(shown, "capabilities")
    if isinstance(capabilities, list) and "vision" not in capabilities:
        return ollama_fault(media_types) or (
            f"Ollama says that {model_name} cannot see images. Use a model for which "
            "`ollama show` lists vision."
        )
    return ollama_fault(media_types)
