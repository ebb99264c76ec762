"""Takes the parts of a request that an author wrote out of its body, and puts edited ones back."""

from collections.abc import Callable, Mapping
from itertools import chain
from typing import Any, NamedTuple

from providers.model_calls import Dialect
from providers.wire.requests import read_request, read_tools

_TEXT_TYPES = ("text", "input_text")
_ROLES = {"system": "system", "developer": "system", "user": "user"}
_TOP_ROLES = {"system": "system", "instructions": "system", "prompt": "user", "input": "user"}
# These name a call for the books, or continue a conversation, and are new in each run.
_BOOKKEEPING = {"user", "metadata", "prompt_cache_key", "safety_identifier", "conversation"}
_NEED_TOOLS = ("tool_choice", "parallel_tool_calls", "function_call")


class Authored(NamedTuple):
    """All of a request but what models and tools said."""

    system: list[str]
    user: list[str]
    """Each has a text for every message or block of that role, in order."""
    tools: dict[str, Any]
    """Each definition as it is sent, by its name."""
    settings: dict[str, Any]
    """With `model`. Those in Ollama's `options` have names such as `options.seed`."""


def authored(dialect: Dialect, request: Mapping[str, Any]) -> Authored:
    texts: dict[str, list[str]] = {"system": [], "user": []}

    def note(role: str, text: str) -> str:
        texts[role].append(text)
        return text

    with_texts(request, note)
    listed = request.get(_tools_key(request))
    tools = {
        read["name"]: tool
        for tool in (listed if isinstance(listed, list) else ())
        for read in read_tools([tool])
    }
    settings = {"model": request.get("model"), **read_request(dialect, request).settings}
    if isinstance(settings.get("options"), dict):
        settings |= {f"options.{key}": value for key, value in settings.pop("options").items()}
    settings = {k: v for k, v in settings.items() if v is not None and k not in _BOOKKEEPING}
    return Authored(texts["system"], texts["user"], tools, settings)


def with_authored(dialect: Dialect, request: Mapping[str, Any], new: Authored) -> dict[str, Any]:
    """A text that is made blank is left out. A request with no system text may be given one."""
    old = authored(dialect, request)
    texts = {"system": iter(new.system), "user": chain(new.user, [""])}
    body = with_texts(request, lambda role, _: next(texts[role]))
    if system := "".join(texts["system"]):
        body |= _system(dialect, body, system)
    for name in {**old.settings, **new.settings}:
        holder, key = body, name
        if name.startswith("options."):
            holder = body["options"] = dict(body.get("options") or {})
            key = name.removeprefix("options.")
        holder[key] = new.settings.get(name)
        if holder[key] is None:
            del holder[key]
    if new.tools:
        body[_tools_key(request)] = list(new.tools.values())
    elif old.tools:
        body = {k: v for k, v in body.items() if k not in (_tools_key(request), *_NEED_TOOLS)}
    return body


def _tools_key(request: Mapping[str, Any]) -> str:
    return "functions" if request.get("functions") else "tools"


def _system(dialect: Dialect, body: Mapping[str, Any], text: str) -> dict[str, Any]:
    if dialect is Dialect.RESPONSES:
        return {"instructions": text}
    if dialect is Dialect.ANTHROPIC or "messages" not in body:
        return {"system": text}
    return {"messages": [{"role": "system", "content": text}, *body["messages"]]}


def with_texts(request: Mapping[str, Any], edit: Callable[[str, str], str]) -> dict[str, Any]:
    """Gives a copy in which `edit`, called with a role and a text, has replaced each text."""

    def edited(value: Any, role: str | None) -> Any:
        """Returns None for what has become blank, which servers refuse."""
        if isinstance(value, str) and role:
            text = edit(role, value)
            return text if text.strip() or text == value else None
        if isinstance(value, list) and value:
            return [new for item in value if (new := edited(item, role)) is not None] or None
        if not isinstance(value, dict):
            return value
        if "role" in value:
            key, role = "content", _ROLES.get(str(value["role"]))
        else:
            key, role = "text", role if value.get("type") in _TEXT_TYPES else None
        if not (role and value.get(key)):
            return value
        return None if (new := edited(value[key], role)) is None else value | {key: new}

    body = dict(request)
    for key in (*_TOP_ROLES, "messages"):
        if body.get(key):
            body[key] = edited(body[key], _TOP_ROLES.get(key))
            if body[key] is None:
                del body[key]
    return body
