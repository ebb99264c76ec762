"""Taking the final answer out of prose. Where a reader could doubt it, nothing is taken."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import dropwhile
from typing import NamedTuple

from evaluation.checks import numerals
from evaluation.checks.typography import BREAK, as_it_looks, fold, pattern

_END_READ = 5000  # a final answer is at the start of a short text, or near the end of a long one

_ANSWER = (
    r"(?:\b(?:answer|respuesta|resposta|risposta|r\u00e9ponse|antwort|antwoord|\u043e\u0442\u0432\u0435\u0442)"
    r"|\u7b54\u6848|\u7b54\u3048|\u6b63\u89e3|\uc815\ub2f5)"
    r"(?: (?:final|finale|correcta|correcte|correta|corretta"
    r"|to (?:the|this|your) (?:question|problem)))?"
)
_IS = (
    r"[*_]*(?: ?[:=\uff1a]|,? (?:(?:is|(?:would|should|must|will) be"
    r"|es|est|ist|lautet|[\u00e9\u00e8])\b[*_]*:?)"
    r"|[\u662f\u4e3a\u306f\uc740][:\uff1a]?|[ \t]*\n)"
)
_NOUNS = {
    "number": "",
    "choice": "option|choice|letter",
    "text": "label|category|intent|class|classification|sentiment|topic|prediction|verdict",
}
_NOT_ITS_OWN = re.compile(r"(?i)\b(?:each|every|wrong|incorrect|tempting|common|possible)\W*$")
_TAGGED = re.compile(r"(?is)<answer>(.{1,300}?)</answer>")
_EXPLANATION = re.compile(r"(?is)\n\W*(?:reason|explanation|rationale|justification)\W*:.*")
_BOXED = re.compile(r"\\(?:boxed|fbox)\s*\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+)\}")
_LATEX_TEXT = re.compile(r"\\(?:text|math)(?:bf|rm|it)?\{([^{}]*)\}|\\[()\[\]]|\$\$|\^\{?\\circ\}?")
_SENTENCE_END = re.compile(r"(?<=[.!?])[*_]*\s+(?![a-z])|(?<=[\u3002\uff01\uff1f])|\s*\n\s*")
_BOLD = re.compile(r"\*\*(.+?)\*\*")
_COURTESY = re.compile(r"(?i)\bhope\b|let me know|feel free|thank|anything else")
_DOUBT = re.compile(
    r"(?i)^\W*(?:or|wait|no|actually|alternatively|correction|sorry|hmm+|unless|maybe|perhaps)\b"
    r"|\b(?:could|might|may) (?:also |well )?be\b|\b(?:or|but) (?:maybe|perhaps|possibly|rather)\b"
    r"|^\W*(?:however|but)\b|\b(?:mistake|I forgot|on second thought)"
)
_GIVES_UP = re.compile(
    r"(?i)\b(?:cannot|can't|unable to|impossible to) (?:be )?(?:determine|calculate|tell|say|work)"
    r"|not enough information|none of the"
)
_CONCLUSION = re.compile(
    r"(?i)(?:^|[,;] (?:and )?)(?:so|which (?:gives|means|makes|leaves|is)|leaving|making|giving)\b"
    r"|\b(?:therefore|thus|hence|a total of)\b"
)
_A_STEP = re.compile(r"(?i)^\W*(?:\d+[.)] )?(?:step \d|first(?:ly)?\b|next\b|let's|we need to)")
_ASIDE = re.compile(r"(?i)(?:,? because|,? since|, as)\b.*|(?<=\S) \((?!or\b|maybe\b)[^()]{4,}\)")
_DENIED = re.compile(
    r"(?i)(?:\bnot|n't|\bnever|rather than|instead of"
    r"|rules? out|eliminate|exclude)\W*(?:option )?\W*$"
)
_REJECTED = re.compile(
    r"(?i)\W*(?:is|are|was) (?:\w+,? but )?(?:not|wrong|incorrect|false|too)\b"
    r"|\W*(?:isn't|cannot|can't)"
)
_ALTERNATIVES = re.compile(
    r"(?i)\b(?:or|either|between|maybe|perhaps|possibly)\b|\d ?(?:-|to) ?\$?\d"
)

_NUMBER = re.compile(
    r"(?<![\da-z.^_])(?:(\d{1,9}) (?=\d/\d))?(\d{1,60}(?:[.,]\d{1,60})?|\.\d{1,60})(?:/(\d{1,9}))?"
    r"(?: ?(thousand|million|billion)\b)?(\^|\.?\d|e[-+]?\d|(?:k|bn)\b)?"
)
_SYMBOLIC = re.compile(r"\\(?:sqrt|pi|log|ln|sin|cos|tan|infty)(?![a-z])|[\u221a\u03c0]")
_SCALES = {None: 1, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_LETTER = (
    r"(?<![\p{Latin}\d'\-]|\p{Latin}\.)[A-J](?![\p{Latin}\d]|['.\-]\p{Latin})"
    r"|(?<=\()[a-j](?=\))|(?<=^\W*)[a-j](?=\)|\W*$)"
)
# A, E and I are also words, but then no verb of a verdict follows.
_AS_A_WORD = re.compile(
    r"(?:I|(?<![\w,] )[AE]) (?!(?:is|est|es|ist|[\u00e9\u00e8]|seems|because|since|and|or)\b)\w"
)
_LISTED = re.compile(r"(?m)^\W*([A-J])(?:[.):]|\*\*)(?!\w)")
_AROUND = " \t\n\"'`*_.!,;:\u3002\u300c\u300d"
_LONGEST_LABEL = 5  # in words, beside an explanation
_LONGEST_STATEMENT = 6  # a longer one, with more to come, is only the first step


class Unclear(Exception):
    """The argument completes "but"."""


class Taken(NamedTuple):
    shown: str
    value: Fraction | str
    """Equal for two spellings of the same answer."""


def final_answer(text: str, kind: str, question: str = "") -> Taken:
    """Numbers in the `question` only repeat it, where a sentence has others too."""
    text = _LATEX_TEXT.sub(lambda found: found[1] or "", as_it_looks(text[-_END_READ:])).strip()
    find = _FINDERS[kind]
    for stated, rest in reversed(_statements(text, kind)):
        if (found := find(stated)) and not _begins_working(stated, rest, kind):
            return _only([*_narrowed(stated, find, question, found), *_rivals(rest, kind)])
    if _GIVES_UP.search(_sentences(text)[-1]) and kind != "text":
        raise Unclear("it gives no final answer.")
    if kind == "number":
        return _closing_number(text, question)
    return _lone_choice(text) if kind == "choice" else _bare_label(text)


def only_answer(text: str, kind: str) -> Taken:
    """In a text that holds nothing else."""
    return _only(_FINDERS[kind](as_it_looks(text)))


def label_key(label: str) -> str:
    return re.sub(r"(?<=[^\W\d])[_\- ]+(?=\w)", " ", fold(label).text).rstrip("?")


def _begins_working(stated: str, rest: str, kind: str) -> bool:
    """As after a heading "Answer:", or in a list of steps or of options."""
    if kind == "text" or not _FINDERS[kind](rest):
        return False
    if kind == "choice":
        return bool(_LISTED.match(stated)) and len(set(_LISTED.findall(f"{stated}\n{rest}"))) > 1
    brief = _ASIDE.sub("", stated)
    is_item = re.fullmatch(r"1[.)]", brief) and re.search(r"(?m)^2[.)]", rest)
    return bool(is_item) or "=" in brief or len(brief.split()) > _LONGEST_STATEMENT


def _rivals(rest: str, kind: str) -> list[Taken]:
    """What the text offers after a doubt, or concludes, once it has stated its answer."""
    sentences = _sentences(rest)
    doubted = list(dropwhile(lambda sentence: not _DOUBT.search(sentence), sentences))
    if kind != "text" and not doubted and _CONCLUSION.search(sentences[-1]):
        return _FINDERS[kind](sentences[-1])[-1:]
    return [each for sentence in doubted for each in _FINDERS[kind](sentence)]


def _statements(text: str, kind: str) -> list[tuple[str, str]]:
    """Each place that announces the answer: what it says, and all that follows."""
    nouns = rf"|\b(?:{_NOUNS[kind]})(?=\W*(?::|is\b))" if _NOUNS[kind] else ""
    # With more lines after it, #### is a heading, and A: is one option of several.
    markers = rf"(?:{_ANSWER}{nouns}){_IS}|####(?=.*\Z)"
    markers += "" if kind == "choice" else r"|(?m:^)(?-i:A):(?=.*\Z)"
    found = [(tag.end(), tag[1], text[tag.end() :]) for tag in _TAGGED.finditer(text)]
    for marker in re.finditer(
        markers, _EXPLANATION.sub("", text) if kind == "text" else text, re.I
    ):
        stated, *rest = _SENTENCE_END.split(text[marker.end() :].lstrip("*_ \n"), 1)
        lead = _sentences(text[: marker.end()])[-1]
        if not _A_STEP.match(lead) and not _NOT_ITS_OWN.search(text[: marker.start()][-30:]):
            found.append((marker.start(), stated, "".join(rest)))
    stated, end = "", 0
    for box in _BOXED.finditer(text):
        between = text[end : box.start()]
        is_alternative = end and len(between) < 40 and _ALTERNATIVES.search(between)
        stated, end = f"{stated} or {box[1]}" if is_alternative else box[1], box.end()
        found.append((end, stated, text[end:]))
    return [(stated, rest) for _, stated, rest in sorted(found)]


def _narrowed(
    sentence: str, find: Callable[[str], list[Taken]], question: str, found: list[Taken]
) -> list[Taken]:
    """Leaves out the working and the asides, but never one of several alternatives."""
    if find is _labels:
        return found
    sentence = _ASIDE.sub("", sentence)
    if find is _letters and (first := re.match(r"\W*([A-J])[.):] (?!or\b)", sentence)):
        return [Taken(first[1], first[1])]  # the rest is that option's own text
    found = find(sentence) or found
    if len({each.value for each in found}) < 2 or _ALTERNATIVES.search(sentence.split("=")[-1]):
        return find(sentence.split("=")[-1]) or found
    for part in (" ".join(_BOLD.findall(sentence)), _CONCLUSION.split(sentence)[-1].split("=")[-1]):
        if inner := find(part):
            found = inner
            break
    asked = {each.value for each in _numbers(question)} if find is _numbers else set()
    return [each for each in found if each.value not in asked] or found


def _closing_number(text: str, question: str) -> Taken:
    sentences = [each for each in _sentences(text) if re.search(r"\w", each)]
    while sentences[1:] and _COURTESY.search(sentences[-1]):
        sentences.pop()
    closing = "".join(sentences[-1:])
    is_remark = not (_numbers(closing) or _DOUBT.search(closing))
    if is_remark and _numbers(" ".join(_BOLD.findall("".join(sentences[-2:-1])))):
        sentences.pop()
    last = sentences[-1] if sentences else ""
    if _A_STEP.match(last):
        raise Unclear("it ends in the middle of its working.")
    found = _narrowed(last, _numbers, question, _numbers(last))
    if found and sentences[1:] and _DOUBT.search(last):
        found = [*_numbers(sentences[-2])[-1:], *found]
    return _only(found)


def _lone_choice(text: str) -> Taken:
    last, listed = _sentences(text)[-1], _LISTED.findall(text)
    if _CONCLUSION.search(last) and not _DOUBT.search(text) and (found := _letters(last)):
        return _only(_narrowed(last, _letters, "", found))
    if not _DOUBT.search(text) and not _ALTERNATIVES.search(_sentences(text)[0]):
        if len(listed) == 1 and _LISTED.match(text):
            return Taken(listed[0], listed[0])
        if found := [each for bold in _BOLD.findall(text) for each in _letters(bold)]:
            return _only(found)
    return _only([each for sentence in _sentences(text) for each in _letters(sentence)])


def _bare_label(text: str) -> Taken:
    lines = [line for line in text.split("\n") if re.search(r"\w", line)]
    short = [line for line in lines if len(line.split()) <= _LONGEST_LABEL]
    bold = _BOLD.findall(text)
    if lines[1:] and len(short) == 1 and short[0] in (lines[0], lines[-1]):
        doubts = (line for line in lines[1:] if line is not short[0] and _DOUBT.search(line))
        text = text if any(doubts) else short[0]
    elif len(bold) == 1 and not (_DOUBT.search(text) or _ALTERNATIVES.search(text)):
        before, _, after = text.partition(bold[0])
        text = text if _DENIED.search(before) or re.search(r"\bbut\b", after) else bold[0]
    return _only(_labels(text))


def _numbers(text: str) -> list[Taken]:
    if _SYMBOLIC.search(text):  # an expression equals only its own spelling
        expression = "".join(text.split("=")[-1].split()).strip("$.")
        return [Taken(expression, expression)]
    text = re.sub(r"(?i)\b(?:negative|(?<!\d )minus) (?=\$?\d)", "-", text)
    text = re.sub(r"(?<=\d)(?=\\[dt]?frac)", " ", text)
    # Grouping goes, but not a space between two numbers.
    text = numerals.by_value(fold(re.sub(r"(?<=\d) (?=\d\d\d)", " and ", text)).text)
    return list(_values(text.replace(BREAK, "")))


def _values(text: str) -> Iterator[Taken]:
    for found in _NUMBER.finditer(text):
        whole, digits, below, scale, more = found.groups()
        if _DENIED.search(text[max(found.start() - 20, 0) : found.start()]):
            continue
        negative = numerals.is_sign(text, found.start() - 1)
        shown = "-" * negative + found[0]
        value: Fraction | str = shown  # a power or a version equals only its own spelling
        with suppress(ZeroDivisionError):
            if not more:
                value = int(whole or 0) + Fraction(digits.replace(",", ".")) / int(below or 1)
                value *= _SCALES[scale] * (-1 if negative else 1)
        yield Taken(shown, value)


def _letters(text: str) -> list[Taken]:
    return [
        Taken(letter := found[0].upper(), letter)
        for found in pattern(_LETTER).finditer(text)
        if not _AS_A_WORD.match(text, found.start())
        and not _DENIED.search(text[max(found.start() - 30, 0) : found.start()])
        and not _REJECTED.match(text, found.end())
    ]


def _labels(text: str) -> list[Taken]:
    label = " ".join(text.strip(_AROUND).split())
    return [Taken(label, key)] if (key := label_key(label)) else []


_FINDERS = {"number": _numbers, "choice": _letters, "text": _labels}
KINDS = tuple(_FINDERS)


def _sentences(text: str) -> list[str]:
    return [each for each in _SENTENCE_END.split(text) if each] or [""]


def _only(found: Iterable[Taken]) -> Taken:
    distinct = list({each.value: each for each in found}.values())
    if not distinct:
        raise Unclear("it gives no final answer.")
    if distinct[1:]:
        named = ", ".join(each.shown[:40] for each in distinct[:5])
        raise Unclear(f"it does not settle on one answer: {named}.")
    return distinct[0]
