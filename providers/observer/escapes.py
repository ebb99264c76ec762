"""Finds the calls that went round the observer, in the notes that `hooks/` write in a child."""

import json
import os
import re
from collections.abc import Container, Mapping
from pathlib import Path
from typing import NamedTuple

from providers.http.address import is_loopback
from providers.vendors import vendor_at

_HOOKS = Path(__file__).with_name("hooks")
_OLLAMA_PORT = ":11434"
_MODEL_HOST = re.compile(
    r"bedrock(-agent)?-runtime.*\.amazonaws\.com|.*aiplatform\.googleapis\.com|ollama\.com"
    r"|api\.cohere\.(com|ai)|api\.perplexity\.ai|(router|api-inference)\.huggingface\.co"
)
_ASKS_A_MODEL = re.compile(
    r"(?i)(/chat/completions|/(v1|openai)/(messages|responses|completions)"
    r"|/deployments/[^/]+/completions|/messages/batches|/v1/batches|/threads/(.+/)?runs(/.+)?"
    r"|:(stream)?(generateContent|rawPredict)|/model/[^/]+/(converse|invoke)[\w-]*)/?$"
)


class Escape(NamedTuple):
    host: str
    by_request: bool
    """False if only its connection was seen, which a later call could use again unseen."""


def asks_a_model(path: str) -> bool:
    """Whether a POST to this path asks for an answer, in any dialect and at any host."""
    return bool(_ASKS_A_MODEL.search(path.partition("?")[0]))


def hook_variables(variables: Mapping[str, str], notes: Path) -> dict[str, str]:
    """Makes each Python and each Node that a child starts write to `notes`."""
    required = f"--require {json.dumps(str(_HOOKS / 'connections.cjs'), ensure_ascii=False)}"
    return {
        "EVALREG_CONNECTIONS": str(notes),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(_HOOKS), variables.get("PYTHONPATH")])),
        "NODE_OPTIONS": f"{required} {variables.get('NODE_OPTIONS', '')}".strip(),
    }


def plain_host(host: str) -> str:
    """Gives one spelling to a host and its port."""
    name, port = re.fullmatch(r"(?s)(.*?)(:\d+)?", host.lower()).groups("")  # type: ignore[union-attr]
    name = "localhost" if is_loopback(name) else name.strip("[]").rstrip(".")
    return name if port in (":80", ":443") else name + port


def find_escape(notes: str, upstreams: Container[str], observer: str) -> Escape | None:
    """`upstreams` and `observer` are spelt as `plain_host` gives them."""
    found = []
    for line in dict.fromkeys(notes.splitlines()):
        written, _, path = line.partition(" ")
        host = plain_host(written)
        if host != observer and (host in upstreams or _serves_models(host) or asks_a_model(path)):
            found.append(Escape(host, bool(path)))
    posted_to = {escape.host for escape in found if escape.by_request}
    unread = (escape for escape in found if escape.host not in posted_to)
    return next(unread, Escape(found[0].host, True) if found else None)


def _serves_models(host: str) -> bool:
    is_known = re.fullmatch(r"[\w.-]+", host) and vendor_at(f"https://{host}")
    return bool(is_known or _MODEL_HOST.fullmatch(host) or host.endswith(_OLLAMA_PORT))
