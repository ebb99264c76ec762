"""One logged conversation, and the case that it makes."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any

from evaluation.common.values import canonical
from evaluation.logs.payloads import MEDIA
from evaluation.logs.pieces import HAS_MEDIA, Unusable
from evaluation.logs.placeholders import unnumbered
from evaluation.scoring.transcript import as_output
from providers import Message, ToolCall, ToolResult
from providers.wire.steps import results_in

KEY_LENGTH = 12


class Conversation:
    """The turns up to the user's last are the case, and those after it are the answer."""

    def __init__(self, turns: Sequence[Message]) -> None:
        self.system = "\n\n".join(turn.text for turn in turns if turn.role == "system")
        turns = _with_true_ids([turn for turn in turns if turn.role != "system"])
        if any(MEDIA in turn.text for turn in turns):
            raise Unusable(HAS_MEDIA)
        asked = [n for n, turn in enumerate(turns) if turn.role == "user"]
        if not asked or not turns[asked[-1]].text.strip():
            raise Unusable("no question from a user")
        self.history, self.answer = turns[: asked[-1] + 1], turns[asked[-1] + 1 :]
        self.question = self.history[-1].text
        said = [t for t in self.answer if t.role == "assistant" and (t.text.strip() or t.calls)]
        self.is_finished = bool(said) and not said[-1].calls
        # No result leads on from the last call, so the case can only ask for the first.
        self.reply = said[-1] if self.is_finished else next((t for t in said if t.calls), None)

    def keys(self) -> tuple[str, list[str], str | None]:
        """Digests of the case, of each earlier exchange, and of the case with its reply.

        They cover only what the two sides said, since applications drop the turns of tools from
        their history, and they cover nothing that a placeholder hides.
        """
        digest, earlier, reply = hashlib.sha256(), [], None

        def add(text: str) -> str:
            digest.update(" ".join(unnumbered(text).split()).encode() + b"\0")
            return digest.hexdigest()[:KEY_LENGTH]

        key = ""
        for turn in self.history:
            if turn.role == "assistant":
                reply = turn.text
            elif turn.role == "user":
                earlier += [] if reply is None else [add(f"assistant {reply}")]
                key, reply = add(f"user {turn.text}"), None
        end = add(f"assistant {self.reply.text}") if self.reply and self.is_finished else None
        return key, earlier, end

    def calls(self) -> list[ToolCall]:
        turns = self.answer if self.is_finished else filter(None, [self.reply])
        return [call for turn in turns for call in turn.calls]

    def as_fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"messages": list(_as_chat(self.history))}
        if self.reply is None:
            return fields
        calls = [{"name": call.name, "arguments": call.arguments} for call in self.calls()]
        text = self.reply.text if self.is_finished else as_output(self.reply)
        fields["reference"] = {"logged": text} | ({"loggedCalls": calls} if calls else {})
        if not self.is_finished:
            names = [call.name for call in self.reply.calls]
            fields["checks"] = [{"type": "toolCalls", "value": names, "match": "anyOrder"}]
        elif results := _tool_results(_paired(self.answer)):
            fields["toolResults"] = results
        return fields


def _with_true_ids(turns: Sequence[Message]) -> list[Message]:
    """Google's ADK gives a result an id that no call has. Without it, the order pairs them."""
    if not any(turn.role == "tool" for turn in turns):
        return list(turns)
    ids = {call.id for turn in turns for call in turn.calls}
    return [
        Message("tool", (ToolResult(result.name, result.content),))
        if (result := turn.result) and result.call_id not in ids
        else turn
        for turn in turns
    ]


def _paired(turns: Sequence[Message]) -> list[tuple[ToolCall, ToolResult]]:
    """Leaves out the calls that a case cannot hold."""
    return [
        (call, result)
        for call, result in results_in(turns)
        if call and call.name and isinstance(call.arguments, dict)
    ]


def _as_chat(turns: Sequence[Message]) -> Iterable[dict[str, Any]]:
    results = {id(call): result for call, result in _paired(turns)}
    for number, turn in enumerate(turns):
        answered = (call for call in turn.calls if id(call) in results)
        calls = {f"call_{number}_{place}": call for place, call in enumerate(answered)}
        if calls:
            listed = [
                {
                    "id": name,
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.arguments_text},
                }
                for name, call in calls.items()
            ]
            yield {"role": "assistant", "content": turn.text, "tool_calls": listed}
            for name, call in calls.items():
                yield {"role": "tool", "tool_call_id": name, "content": results[id(call)].text}
        elif turn.role in ("user", "assistant") and turn.text.strip():
            yield {"role": turn.role, "content": turn.text}


def _tool_results(pairs: Sequence[tuple[ToolCall, ToolResult]]) -> dict[str, Any]:
    """A tool that was called in one way returns its result whatever the arguments."""
    ways: dict[str, dict[str, dict[str, Any]]] = {}
    # The first choice that fits is used, so those with more arguments go first.
    for call, result in sorted(pairs, key=lambda pair: -len(pair[0].arguments)):
        choice = {"arguments": call.arguments, "result": result.content}
        ways.setdefault(call.name, {}).setdefault(canonical(call.arguments), choice)
    return {
        name: {"byArguments": [first, *others]} if others else first["result"]
        for name, (first, *others) in ((name, each.values()) for name, each in ways.items())
    }
