"""Why a model stopped. Only a known clean stop is a whole answer."""

import re
from typing import Any, NamedTuple

from providers.dialects.replies import Unreadable

_CLEAN = {
    *("", "stop", "stopped", "stop_sequence", "stop_word", "end_turn", "end", "eos", "eos_token"),
    *("end_of_text", "complete", "completed", "finished", "done", "normal"),
    *("end_of_sequence", "endoftext", "stop_token"),
}
_CUT_OFF = re.compile(r"length|max_\w*tokens?|token_limit|context_window")
_WITHHELD = re.compile(r"filter|refus|safety|recitation|guardrail|prohibited|block|sensitive|spii")


class Ending(NamedTuple):
    cut_off: bool = False
    refused: bool = False


def ending(reason: Any, *, called: bool = False) -> Ending:
    """Raises Unreadable for any other end, which says nothing about the model's answer."""
    word = "" if reason is None else str(reason).strip().lower().removeprefix("finish_reason_")
    if word in _CLEAN or (called and word in ("tool_calls", "tool_call", "tool_use")):
        return Ending()
    if _WITHHELD.search(word):
        return Ending(refused=True)
    if _CUT_OFF.search(word):
        return Ending(cut_off=True)
    named = f" ({word})" if re.fullmatch(r"[a-z_]{1,40}", word) else ""
    raise Unreadable(f"was aborted before its end{named}")
