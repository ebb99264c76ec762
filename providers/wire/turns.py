"""Reads the turns of a conversation as any dialect writes them, and leaves out what we do not hold.

The dialects' shapes do not clash, so one reader serves them all, and logs that name no dialect.
"""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from providers.conversation import Message, Part, Text, ToolCall, ToolResult

_TEXT_TYPES = ("text", "input_text", "output_text", "refusal")
_CALL_ENDINGS = ("_call", "tool_use", "mcp_approval_request")
_RESULT_ENDINGS = ("_output", "tool_result")


def read_turns(items: Any) -> list[Message]:
    """Reads `messages`, or the `input` or `output` of the Responses API. Text is the user's."""
    if not isinstance(items, list):
        return [Message.of("user", items)] if isinstance(items, str) else []
    turns: list[Message] = []
    for item in items:
        for turn in _turns(item) if isinstance(item, dict) else ():
            # The Responses API lists each call of one turn as an item of its own.
            if turns and "role" not in item and turn.role == turns[-1].role == "assistant":
                turn = Message(turn.role, turns.pop().parts + turn.parts)
            turns.append(turn)
    return turns


def text_in(content: Any) -> str:
    return "".join(part.text for part in _parts(content) if isinstance(part, Text))


def _turns(item: Mapping[str, Any]) -> Iterator[Message]:
    role = item.get("role")
    if role in ("tool", "function"):
        name = item.get("name") or item.get("tool_name") or ""
        yield Message("tool", (_result(name, item.get("content"), item.get("tool_call_id")),))
        return
    if not isinstance(role, str):
        role, parts = "assistant", list(_block(item))
    else:
        listed = item.get("tool_calls") or []
        calls = [*listed] if isinstance(listed, list) else [listed]
        calls += filter(None, [item.get("function_call")])
        parts = [*_parts(item.get("content") or item.get("refusal")), *map(ToolCall.of, calls)]
        if not parts:
            yield Message(_role(role))
    for are_results, group in groupby(parts, lambda part: isinstance(part, ToolResult)):
        if are_results:
            yield from (Message("tool", (result,)) for result in group)
        else:
            yield Message(_role(role), tuple(group))


def _role(role: str) -> str:
    return "system" if role == "developer" else role


def _parts(content: Any) -> Iterator[Part]:
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, dict):
            yield from _block(block)
        elif block and isinstance(block, str):
            yield Text(block)


def _block(block: Mapping[str, Any]) -> Iterator[Part]:
    kind = str(block.get("type"))
    if kind in _TEXT_TYPES:
        if isinstance(text := block.get("text") or block.get("refusal"), str):
            yield Text(text)
    elif kind.endswith(_RESULT_ENDINGS):
        call_id = block.get("call_id") or block.get("tool_use_id")
        yield _result("", block.get("output", block.get("content")), call_id)
    elif kind.endswith(_CALL_ENDINGS):
        call = ToolCall.of(block)
        name = call.name or kind.removesuffix("_call")
        yield ToolCall(name, call.arguments, call.id)
        # A tool that the provider ran has its result in the same item.
        if returned := block.get("output") or block.get("outputs") or block.get("results"):
            yield _result(name, returned, call.id)


def _result(name: Any, content: Any, call_id: Any) -> ToolResult:
    if isinstance(content, list) and any(map(_is_text_or_image, content)):
        content = text_in(content)
    elif isinstance(content, dict) and content.get("type") == "computer_screenshot":
        content = ""
    return ToolResult(str(name), "" if content is None else content, str(call_id or ""))


def _is_text_or_image(block: Any) -> bool:
    """A list that holds neither is a tool's own data, such as the files in a folder."""
    kinds = (*_TEXT_TYPES, "image", "input_image", "image_url")
    return isinstance(block, dict) and block.get("type") in kinds
