"""Dropping a model's reasoning, where a fact or a draft may stand that is not its answer."""

import re

_NAMES = ("think", "thinking", "thought", "thoughts", "reasoning", "scratchpad", "seed:think")
_CLOSING = {f"<{name}>": f"</{name}>" for name in _NAMES} | {
    "[think]": "[/think]",
    "\u25c1think\u25b7": "\u25c1/think\u25b7",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|start_thinking|>": "<|end_thinking|>",
    "<|channel>thought": "<channel|>",
}
# In brackets, only capitals make a tag.
_TAG = "|".join(
    f"(?-i:{re.escape(tag.upper())})" if tag[0] == "[" else re.escape(tag)
    for tag in (*_CLOSING, *_CLOSING.values())
)
_NAME = "|".join(_NAMES)
_TAG_IN_A_CHECK = re.compile(rf"<[\\/?]*(?:{_NAME})>|\[/?THINK\\*\]")
_ANY_TAG = re.compile(_TAG, re.IGNORECASE | re.ASCII)
# A tag in a code span, or inside a string of JSON, is something that the answer says.
_QUOTED = rf'(?<!`)`(?:{_TAG})`(?!`)|[{{\[,:]\s*+"(?:[^"\\\n]|\\.)*+"(?=\s*+[,:}}\]])'
_TAG_OR_QUOTATION = rf"(?ai)(?P<tag>{_TAG})|{_QUOTED}"

# gpt-oss's channels, and what is left of them when a server strips the special tokens.
_CHANNELS = re.compile(r"<\|(?:start|channel|message)\|>|analysis(?=[A-Z<]|.*assistantfinal)", re.S)
_FINAL = re.compile(
    r"<\|channel\|>final[^<]*+(?:<\|constrain\|>[^<]*+)?<\|message\|>|assistantfinal"
)
_END = re.compile(r"<\|(?:return|end|call)\|>")


class Unfinished(ValueError):
    """The text ends inside reasoning. The argument says how that began."""


def without_reasoning(text: str) -> str:
    """Drops the reasoning from trimmed text. Raises Unfinished when no answer follows it."""
    if _CHANNELS.match(text) or ("<|end|><|start|>" in text and text[0] not in "{["):
        text = _final_channel(text)
    if not _ANY_TAG.search(text):
        return text
    kept: list[str] = []
    start = position = 0
    while found := re.compile(_TAG_OR_QUOTATION).search(text, position):
        position, tag = found.end(), (found["tag"] or "").lower()
        if tag in _CLOSING:
            kept.append(text[start : found.start()])
            if closing := re.compile(re.escape(_CLOSING[tag]), re.I).search(text, position):
                start = position = closing.end()
            elif not "".join(kept).strip():
                raise Unfinished(f"{found['tag']} block")
            else:  # in the middle of a line, a lone tag that is never closed is only a word
                opens = start > 0 or kept[-1].rstrip(" \t").endswith("\n")
                return "".join(kept) + ("" if opens else text[found.start() :])
        elif tag:  # many chat templates open the block themselves
            kept, start = [], position
    return "".join(kept) + text[start:]


def names_a_tag(check: str) -> bool:
    """Whether a phrase or a pattern looks for a tag that `without_reasoning` drops."""
    return bool(_TAG_IN_A_CHECK.search(check))


def _final_channel(text: str) -> str:
    *before, final = _FINAL.split(text)
    if not before and text.startswith("<|"):
        raise Unfinished("analysis channel")
    return _END.split(final, 1)[0] if before else text
