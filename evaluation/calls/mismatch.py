"""Says what keeps a request from matching any that was recorded."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from evaluation.calls.withholding import withheld_calls
from evaluation.common.jsontext import dumps
from evaluation.common.text import clip
from providers import Message, ModelCall
from providers.wire import Asked, read_request, steps_of

_CONTEXT, _QUOTED = 25, 70


class Mismatch(NamedTuple):
    cause: str
    """It completes "because", and is the same for trials that differ in the same way."""
    example: str = ""


def first_mismatch(
    earlier: Sequence[ModelCall], asked: ModelCall, recorded: Sequence[ModelCall]
) -> Mismatch:
    """Compares a call with the most alike of the recorded ones. It quotes no tool's result."""
    new = _read(withheld_calls([*earlier, asked])[-1])
    made = [call.name for step in steps_of(earlier[-1:]) for call in step.messages[0].calls]
    found = [list(_mismatches(_read(old), new, made)) for old in withheld_calls(recorded)]
    if not found:
        return Mismatch("the baseline recorded no such call")
    nearest = min(found, key=len)
    return nearest[0] if nearest else Mismatch("an id, an image or the order of keys differs")


def _read(call: ModelCall) -> Asked:
    return read_request(call.dialect, call.request)


def _mismatches(old: Asked, new: Asked, made: Sequence[str]) -> Iterator[Mismatch]:
    """`made` names the tools that the reply before it called."""
    if old.model != new.model:
        yield Mismatch("the model differs", _quoted(old.model or "", new.model or ""))
    tools = {call.id: call.name for turn in new.messages for call in turn.calls if call.id}
    for was, now in zip_longest(old.messages, new.messages, fillvalue=Message("absent")):
        if was.role != now.role:
            yield Mismatch("the conversation has other turns")
        elif (result := now.result) and was.text != now.text:
            name = result.name or tools.get(result.call_id) or " or ".join(dict.fromkeys(made))
            yield Mismatch(f"the result of the tool {clip(name)} differs")
        elif was.text != now.text:
            yield Mismatch(f"the {clip(now.role)}'s text differs", _quoted(was.text, now.text))
    if (before := dumps(old.tools)) != (after := dumps(new.tools)):
        yield Mismatch("the tools differ", _quoted(before, after))
    for key in old.settings | new.settings:
        before, after = (dumps(each.settings.get(key)) for each in (old, new))
        if before != after:
            yield Mismatch(f"the setting {clip(key)} differs", _quoted(before, after))


def _quoted(before: str, after: str) -> str:
    """Quotes both texts from just before the place where they part."""
    parting = (n for n, (a, b) in enumerate(zip_longest(before, after)) if a != b)
    start = max(next(parting, 0) - _CONTEXT, 0)
    shown = (clip(f"{'…' if start else ''}{text[start:]}", _QUOTED) for text in (before, after))
    return " -> ".join(map(dumps, shown))
