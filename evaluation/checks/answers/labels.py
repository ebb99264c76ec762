"""Reading a statement as a label or a name. All of the statement is the label."""

import re

from evaluation.checks.answers import cues
from evaluation.checks.answers.statements import NO_ANSWER, Statement, Taken, Unclear, sentences
from evaluation.checks.typography import label_key, pattern

_AROUND = " \t\n\"'`*_.!,;:\u3002\u300c\u300d"
_BOLD = re.compile(r"\*\*(.+?)\*\*")
_LONGEST_LABEL = 5  # In words, beside an explanation.
_EMOJI = r"[[\p{Extended_Pictographic}\p{Emoji_Modifier}]--[\u274c\u274e\u2753\u2754\U0001f6ab]]"
_DECORATION = rf"^(?:[\-\u2022#>]+ |{_EMOJI} ?)+| ?{_EMOJI}{{1,8}}$|(?:です|である|입니다|이다)$"
_EXPLAINED = re.compile(r" \((?:[^() ]+ ){2,}[^()]+\)$")
_LEAD = re.compile(
    r"(?i)(?:I(?:'d| would)? (?:classify|categori[sz]e|label|rate) (?:it|th\w+(?: \w+)?) as"
    r"|th(?:e|is) (?:review|text|message|statement|claim|email|sentence|comment|tone) is) "
)
# Any sentence may follow one of these labels, since we can tell whether it names a rival.
_FAMILIES = ({"yes", "no"}, {"true", "false"}, {"positive", "negative", "neutral", "mixed"})
_OPENING = re.compile(r"[*_]*(\w+)[*_]*(?=(?:[.,!][*_]* | - | ?\u2014 ?)(?!I\b)[\w']+ \w)")
_CONCLUDED = re.compile(r"(?i)[.,] (?:so|therefore|thus|hence),? [*_]*(yes|no|true|false)$")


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


def _without_lead(text: str) -> str:
    if concluded := _CONCLUDED.search(text):
        return concluded[1]
    return text[lead.end() :] if (lead := _LEAD.match(text)) else text


def _without_reason(text: str) -> str:
    """The label before its reason, unless the reason leaves the label open."""
    opening = _OPENING.match(text)
    word = opening[1].lower() if opening else ""
    rivals = next((family - {word} for family in _FAMILIES if word in family), None)
    label = opening[0] if opening and rivals else cues.REMARK.split(_EXPLAINED.sub("", text))[0]
    reason = text[len(label) :]
    if rivals:
        is_open = _contradicts(reason, word, rivals)
    else:
        is_open = bool(re.match(r" ?[-\u2014]", reason))
    is_open |= any(cue.search(reason) for cue in (cues.ALTERNATIVE, cues.CONTRAST, cues.HEDGE))
    return text if is_open or any(map(_has_doubt, sentences(reason))) else label


def _contradicts(reason: str, label: str, rivals: set[str]) -> bool:
    """Whether a reason sets a condition, denies the label or offers a rival."""
    if re.search(rf"(?i)(?:\bnot|n't)(?: \w+)? {label}\b|^\W*(?:only )?if\b|\?|\bwait\b", reason):
        return True
    # Neither "no divisors" nor "not negative" offers one.
    reason = re.sub(r"\bno (?!(?:in|for|if|on|to)\b)\w|\bnot \w+", "", reason.lower())
    return not rivals.isdisjoint(re.findall(r"\w+", reason))


def _taken(text: str) -> Taken:
    """The key is of all the words, and the value is without a lead, an emoji or a reason."""
    label = " ".join(text.strip(_AROUND).split())
    if not (key := label_key(label)):
        raise Unclear(NO_ANSWER)
    bare = _without_reason(_without_lead(label))
    if not bare.isascii() or bare[:1] in "-#>":
        bare = pattern(_DECORATION).sub("", bare)
    return Taken(label, key if bare == label else label_key(bare.strip(_AROUND)) or key, key)
