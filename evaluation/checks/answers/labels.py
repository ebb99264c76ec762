"""Reading a statement as a label or a name. All of the statement is the label."""

import re

from evaluation.checks.answers import cues
from evaluation.checks.answers.statements import NO_ANSWER, Statement, Taken, Unclear
from evaluation.checks.typography import label_key, pattern

_AROUND = " \t\n\"'`*_.!,;:\u3002\u300c\u300d"
_BOLD = re.compile(r"\*\*(.+?)\*\*")
_LONGEST_LABEL = 5  # In words, beside an explanation.
_EMOJI = r"[[\p{Extended_Pictographic}\p{Emoji_Modifier}]--[\u274c\u274e\u2753\u2754\U0001f6ab]]"
_DECORATION = rf"^(?:[\-\u2022#>]+ |{_EMOJI} ?)+| ?{_EMOJI}{{1,8}}$|(?:です|である|입니다|이다)$"
_EXPLAINED = re.compile(r" \((?:[^() ]+ ){2,}[^()]+\)$")


class LabelReader:
    nouns = "label|category|intent|class|classification|sentiment|topic|prediction|verdict"
    has_initials = True

    def __init__(self, reply: str, question: str) -> None:
        pass

    def mentions(self, text: str) -> list[Taken]:
        """Any words may be a label."""
        return [_taken(text)] if label_key(text.strip(_AROUND)) else []

    def is_working(self, statement: Statement) -> bool:
        return False

    def stated(self, statement: Statement) -> tuple[Taken, str]:
        return _taken(statement.body), statement.rest

    def unannounced(self, text: str) -> tuple[Taken, str]:
        """A short first or last line, or else the one phrase in bold, or else the whole text."""
        lines = [line for line in text.split("\n") if re.search(r"\w", line)]
        short = [line for line in lines if len(line.split()) <= _LONGEST_LABEL]
        bold = _BOLD.findall(text)
        if lines[1:] and len(short) == 1 and short[0] in (lines[0], lines[-1]):
            if not any(_has_doubt(line) for line in lines[1:] if line is not short[0]):
                text = short[0]
        elif len(bold) == 1 and not (_has_doubt(text) or cues.ALTERNATIVE.search(text)):
            before, _, after = text.partition(f"**{bold[0]}**")
            is_rejected = re.match(r" (?:is|would be) (?:not|wrong|incorrect)\b", after)
            is_doubted = not cues.asserts(before) or cues.CONTRAST.search(after)
            if not (is_rejected or is_doubted):
                text = bold[0]
        return _taken(text), ""


def _has_doubt(text: str) -> bool:
    return any(cue.search(text) for cue in (cues.WITHDRAWAL, cues.REJECTION, cues.SECOND_THOUGHT))


def _taken(text: str) -> Taken:
    """The key is of all the words, and the value is without a bullet, an emoji or a reason."""
    label = " ".join(text.strip(_AROUND).split())
    if not (key := label_key(label)):
        raise Unclear(NO_ANSWER)
    bare = cues.REMARK.split(_EXPLAINED.sub("", label))[0]
    remark = label[len(bare) :]
    is_open = cues.ALTERNATIVE.search(remark) or cues.CONTRAST.search(remark)
    if (
        is_open
        or cues.HEDGE.search(remark)
        or _has_doubt(remark)
        or re.match(r" ?[-\u2014]", remark)
    ):
        bare = label
    if not bare.isascii() or bare[:1] in "-#>":
        bare = pattern(_DECORATION).sub("", bare)
    return Taken(label, key if bare == label else label_key(bare.strip(_AROUND)) or key, key)
