"""Reading a statement as one option of a multiple-choice question.

    statement = [filler] letter [the option's text] [remark] | the option's text

A letter counts only where the reply picks it, so the C of "vitamin C" and the A of "N/A" do not.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from evaluation.checks.answers import cues
from evaluation.checks.answers.statements import (
    NO_ANSWER,
    Statement,
    Taken,
    Unclear,
    first_sentence,
    sentences,
    unsettled,
)
from evaluation.checks.typography import label_key

_MARKUP = re.compile(r"[*_`$\"]|\\[ ,;]|^[ \t]*(?:[->#\u2022]+ )+", re.MULTILINE)
_NOUN = r"(?i:option|choice|letter|answer|opción|opção|alternativa|вариант|选项)"
_FILLER = r"(?i:(?:therefore|thus|then|clearly|definitely|probably|most\slikely|la|el|die|the),?\s)"
_LETTER = re.compile(
    rf"""\s*{_FILLER}*(?P<noun>{_NOUN}\s?)?
    (?: [(\[\uff08']\s?(?P<enclosed>[A-Za-z])\s?[)\]\uff09']
      | (?P<bare>[A-Za-z]) (?![A-Za-z\u00c0-\u024f\d+\#&]|['.\-/][A-Za-z]|-\d|\ ?[=<>^]) )""",
    re.VERBOSE,
)
_VERB = r"(?:is|est|es|ist|[éè]|seems|would be)"
# The letters of "A lot" and "B cells" belong to the words after them.
_AS_A_WORD = re.compile(
    rf" (?!(?:{_VERB}|because|since|as it|as this|rather|instead|and|or)\b)[a-z]"
)
_AFFIRMED = re.compile(
    rf"(?i)\)? {_VERB} (?:also |the |la |my )*(?:most |only )?"
    r"(?:corr\w+|right|richtig|best|true|answer|it\b|one\b)|(?:选项)?是?正确|\)? best \w+s\b"
)
_CHOOSES = r"go(?:ing)? with|choose|chose|pick|select|choisis|elijo|escolho|scelgo|wähle|выбираю"
_PICKS = re.compile(
    rf"(?i)\b(?:{_CHOOSES}|say|so|therefore|thus|hence|matches|corresponds to|it's)\b[,:]?|选择?"
    rf"|(?:\b(?:it|that|correct|right|best|good|pick|choice|option|statement|fits)\b|{cues.ANSWER})"
    r"[^,;:]{0,60}?(?: (?:is|be)\b(?! not):?|:| [-\u2014])"
)
_ANOTHER = re.compile(
    rf"(?i:[ ,/&+;()]|\b(?:and|or|also|as well as|maybe|und|oder|et|ou|y|o|e|и|или|{_NOUN})\b"
    rf"|[和或与、])+"
    r"(?<![A-Za-z])(?:[A-Z]|(?<=\()[a-z](?=\)))(?![\w'])(?! [a-z]+ [a-z]|\.\w)"
)
_JOINED = re.compile(r"(?:\b(?:and|or)|,) \(?[A-Z][.)] |\bor \(?[A-Z]\b")
_REJECTED = re.compile(rf"\)? (?:{_VERB}|was|are|does|can|isn't|cannot|can't)\b|\W?[不错は?]")
_CALLED_WRONG = re.compile(r"(?i)(?:\b(?:is|are)|-) (?:wrong|incorrect|not correct)\W*$")
_COMBINES = re.compile(r"(?i)both|either")
_STANDS_ALONE = re.compile(r"[.):,!]|\W*(?:$|\n)| [-(]")
_SPECIES = re.compile(r"\. ([a-z]+(?:i|ae|eus|[ai]lis|[ae]ns|ile|ium|osa|enes|ica)|rex)\b")
_MOST_PICKS = 50
_LISTED = re.compile(r"(?m)^[^\w\n]*([A-Z])[.):](?!\w)")
_MENTION = re.compile(r"(?<![A-Za-z\d'\-.])[A-Z](?![A-Za-z\d]|['.\-][A-Za-z])")
_OPTION = re.compile(r"(?m)(?:^|(?<=\s))\(?([A-Z])[.):] +(.+?)(?=[,;]?\s+\(?[A-Z][.)] |\s*$)")


class ChoiceReader:
    nouns, has_initials = "option|choice|letter", False

    def __init__(self, reply: str, question: str) -> None:
        self._question = question

    def mentions(self, text: str) -> list[Taken]:
        """The letters that a text names."""
        text = _MARKUP.sub("", text)
        return [
            _taken(found[0])
            for found in _MENTION.finditer(text)
            if not (found[0] in "AI" and _AS_A_WORD.match(text, found.end()))
        ]

    def is_working(self, statement: Statement) -> bool:
        """Whether a heading "Answer:" is followed by a list of all the options."""
        text = _MARKUP.sub("", statement.body + statement.rest)
        is_heading = statement.lead.rstrip("*_").endswith((":", "\n"))
        return is_heading and bool(_LISTED.match(text)) and _lists_options(text, from_start=True)

    def stated(self, statement: Statement) -> tuple[Taken, str]:
        body, rest = _MARKUP.sub("", statement.body), _MARKUP.sub("", statement.rest)
        if letter := self._by_text(body):
            return _taken(letter), rest
        closing = re.fullmatch(r"([^()]{2,80}) \((?:option )?([A-Z])\)\W*", body)
        if closing and not (_LETTER.match(body) or cues.is_uncommitted(closing[1])):
            body = f"({closing[2]}) {closing[1]}"
        return self._picked(body + rest)

    def unannounced(self, text: str) -> tuple[Taken, str]:
        text = _MARKUP.sub("", text).strip()
        picks = list(self._picks(text))
        if not picks and (letter := self._by_text(text) or self._by_sentence(text)):
            return _taken(letter), ""
        if not picks:
            raise Unclear(NO_ANSWER)
        if len({taken for taken, _ in picks}) > 1:
            raise unsettled(*dict.fromkeys(taken.shown for taken, _ in picks))
        return picks[0]

    def _picks(self, text: str) -> Iterator[tuple[Taken, str]]:
        """Each letter that opens the text, is called right, or follows a word such as "choose"."""
        starts = []
        opening = _LETTER.match(text)
        if opening and not _lists_options(text):
            after = text[opening.end() :]
            if opening["enclosed"] or _STANDS_ALONE.match(after) or cues.REMARK.match(after):
                starts.append((0, False))
        position = 0
        for sentence in sentences(text):
            position = text.index(sentence, position)
            for clause in re.finditer(r"^|(?<![A-Z)]), ", sentence):
                letter = _LETTER.match(sentence, clause.end())
                if letter and _AFFIRMED.match(sentence, letter.end()):
                    starts.append((position + clause.end(), False))
            for cue in _PICKS.finditer(sentence):
                lead = sentence[: cue.end() if cue[0][-2:] in ("is", "be") else cue.start()]
                heads_list = cue.end() == len(sentence) and _lists_options(text)
                if cues.asserts(lead) and not cues.STEP.match(sentence) and not heads_list:
                    starts.append((position + cue.end(), bool(re.match(_CHOOSES, cue[0]))))
            position += len(sentence)
        for start, is_chosen in starts[-_MOST_PICKS:]:
            with suppress(Unclear):
                yield self._picked(text[start:], is_chosen=is_chosen)

    def _picked(self, text: str, *, is_chosen: bool = False) -> tuple[Taken, str]:
        """The letter that the text begins with, if what follows leaves it standing alone."""
        found = _LETTER.match(text)
        if not found:
            raise Unclear(NO_ANSWER)
        written, after = found["enclosed"] or found["bare"], text[found.end() :]
        letter, line = written.upper(), after.partition("\n")[0]
        own_text = cues.REMARK.split(first_sentence(line.lstrip(".): -"))[0])[0]
        described = self._by_text(own_text)
        is_labelled = bool(found["enclosed"] or re.match(r"[.):]| - ", after) or described)
        is_surely_a_letter = is_labelled or found["noun"] or (is_chosen and written not in "aAI")
        if not is_surely_a_letter and _is_a_word(written, line):
            raise Unclear(NO_ANSWER)
        if not (found["noun"] or described) and self._is_an_initial(written, line):
            raise Unclear(NO_ANSWER)
        if not _AFFIRMED.match(after) and _is_rejected(line, own_text, is_labelled):
            raise Unclear(f"it does not commit to {letter}.")
        joins_another = _JOINED.search(cues.REMARK.split(line)[0]) and not _COMBINES.match(own_text)
        if (
            joins_another
            or _ANOTHER.match(line.removeprefix(")"))
            or described not in (None, letter)
        ):
            raise unsettled(written + line)
        if described or line.startswith(")") or line == ". No":
            after = after.replace(own_text, "", 1)  # An option's own "No" takes nothing back.
        return _taken(letter), after

    def _is_an_initial(self, letter: str, after: str) -> bool:
        """Whether the letter begins a name, as in "E. coli", and not an option of the question."""
        if species := _SPECIES.match(after):
            is_offered = re.search(rf"(?<![A-Z]\. )\b{species[1]}", self._question)
            return not is_offered
        name = re.match(r"\. \w+", after)
        texts = (its for _, its in _OPTION.findall(self._question))
        return bool(name and any(letter + name[0] in its for its in texts))

    def _by_sentence(self, text: str) -> str | None:
        """The option that a sentence names, if all its other words only repeat the question."""
        asked = _OPTION.sub("", self._question)
        parts = re.fullmatch(r"(.+?) (?:is|are|was|were) (.+)", text)
        if not parts or cues.is_uncommitted(text) or cues.is_uncommitted(asked) or "?" in text:
            return None
        for name, claim in (parts.groups(), parts.groups()[::-1]):
            words = set(re.findall(r"\w+", claim.lower())) - {"the"}
            if len(words) > 1 and words <= set(re.findall(r"\w+", asked.lower())):
                return self._by_text(name)
        return None

    def _by_text(self, text: str) -> str | None:
        """The letter of the one option in the question that has just this text."""
        key = _text_key(text)
        if len(key) == 1 and key.isalpha():
            return None
        letters = {
            letter for letter, its in _OPTION.findall(self._question) if _text_key(its) == key
        }
        return letters.pop() if key and len(letters) == 1 else None


def _lists_options(text: str, *, from_start: bool = False) -> bool:
    letters = _LISTED.findall(text)
    return len(set(letters)) > 1 and (not from_start or letters[0] == "A")


def _is_a_word(letter: str, after: str) -> bool:
    if letter.islower():
        return bool(re.match(r" ?\w", after)) and not cues.REMARK.match(after)
    return bool(_AS_A_WORD.match(after))


def _is_rejected(line: str, own_text: str, is_labelled: bool) -> bool:
    """Whether the rest of a letter's line speaks against it. An option's text may hold a "not"."""
    if _REJECTED.match(line) or (_CALLED_WRONG.search(own_text) and not _MENTION.search(own_text)):
        return True
    said = cues.REMARK.split(first_sentence(line)[0])[0]
    return not is_labelled and bool(cues.is_uncommitted(said) or cues.CONTRAST.search(said))


def _text_key(text: str) -> str:
    return label_key(_MARKUP.sub("", text).strip(" .!\u3002")).removeprefix("the ")


def _taken(letter: str) -> Taken:
    return Taken(letter.upper(), letter.upper(), letter.upper())
