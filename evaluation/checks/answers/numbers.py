"""Reading a statement as one number or formula.

    statement = lead value [unit] [remark]

The value is all the mathematics that stands together, so 3x is never read as 3. The lead and the
unit are words that neither deny, hedge, bound nor change the value. A remark is a reason or a
rejected alternative.
"""

import re
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from itertools import pairwise

from evaluation.checks import numerals
from evaluation.checks.answers import cues
from evaluation.checks.answers.formulas import RELATIONS, Token, tokens, value_of
from evaluation.checks.answers.quantities import NoValue, Value, same
from evaluation.checks.answers.spans import SYMBOLIC, Span, plain, spans_in
from evaluation.checks.answers.statements import (
    NO_ANSWER,
    Statement,
    Taken,
    Unclear,
    first_sentence,
    sentences,
    unsettled,
)
from evaluation.checks.typography import fold

_BOLD = re.compile(r"\*\*(.+?)\*\*")
_ASIDE = re.compile(r"(?<=\S) \((?=[^()]*(?:[^\W\d_]{3}|=))[^()]*\)")
_OPEN_ASIDE = re.compile(r"\W*(?:or|and|but|wrong|incorrect)\b")
_OPENING_REASON = re.compile(r"(?i)^\W*(?:since|because|as|given|if|when|after)\b.*?, (?=\D)")
_CORRECTED = re.compile(r"(?i)\bnot \S+(?: \w+)?,? but ")
_WORKED_OUT = re.compile(r"(\d ?[-+*x\u00d7/] ?\$?\d+), which is (?=\$?\d)")
_ENGLISH = re.compile(r"(?i)\b(?:the|answer|are)\b")

# The words and signs around a value that make the answer something else.
_ROUGHLY = r"(?:about|approximately|approx\.|around|roughly|exactly|simply|just|therefore|indeed)"
_AT_LEAST = r"at least|no (?:less|fewer) than|a minimum of"
_AT_MOST = r"at most|up to|no more than|a maximum of"
_ASKS_LEAST = re.compile(r"(?i)\b(?:least|minim\w+|smallest|fewest|lowest|need\w*|must|required)\b")
_ASKS_MOST = re.compile(r"(?i)\b(?:most|maxim\w+|largest|greatest|highest|up to)\b")
_CHANGE_BEFORE = re.compile(
    rf"(?i)(?:\b(?:{_AT_LEAST}|{_AT_MOST}|than|over|under|above|below|exceeds?|beyond|almost|nearly"
    r"|twice|double|triple|half|times|plus|minus|divided by|multiplied by|to the|power"
    r"|(?:half|thirds?|quarters?|roots?|square|cube|log\w*|sine|multiple|factor|power|inverse"
    r"|reciprocal|factorial|divisor) of|divisible by|(?:upper|lower) bound is|(?:hour|day|foot"
    r"|dollar) and"
    r"|(?:mehr|weniger) als|mindestens|höchstens|(?:plus|moins|más|menos|mais) de|au moins|al menos"
    r"|больше|меньше|более|менее)|[大小多少]于|超过|至少|[至最]多|负|マイナス|分之)\W*$"
)
_CHANGE_AFTER = re.compile(
    r"(?i)^\W*(?:squared|cubed|factorial|root|to the|raised|plus|minus|divided|times (?:\w|pi"
    r"|the|as|that)\b"
    r"|point \w|(?:half|halves|third|fourth|fifth|sixth|seventh|eighth|ninth|tenth|hundredth)s?\b"
    r"|quarters? of|mil\b|\w+illion|mill[io]\w+|milh\w+|mio\b"
    r"|mln|mrd|tausend|тыс|млн|миллион|миллиард"
    r"|[억천十])"
    r"|\b(?:and an? (?:half|third|quarter)|and (?:up|above|over|more)|at (?:least|most"
    r"|m[ia][nx]imum))\b|以[上下]"
    r"|\b(?:is|was|seems|be) too\b|, so .*\b(?:twice|half|double|more|less|fewer)\b"
)

# Numbers that a sentence holds without stating them as its answer.
_A_NAME = re.compile(
    r"(?i)(?:\b(?:part|step|question|section|chapter|page|figure|table|equation|problem|error|line"
    r"|footnote|http|status|version|item|case|exercise)|#) ?$"
)
_CIRCUMSTANCE = re.compile(r"(?i)\b(?:for|in|after|at|with|per|from|on|all|of|the|these) \W*$")
_EQUALS = re.compile(r" (?:is|equals|makes|gives) \W*$")
_ABOUT_THE_TASK = re.compile(
    r"(?i)\b(?:I(?!(?:'d| would)? (?:get|got|count|f[io]u?nd|think|believe|say|make it|calculat))"
    r"|me|please|sorry|(?:problem|question) (?:mention|say|state|give|ask)\w*)\b"
)

# A number with no unit is stated only after a word that leads to a value, unlike "call 911".
_LEADS_TO_VALUE = re.compile(
    r"(?i)(?:\b(?:be|are|were|have|had|get|got|find|found|obtain|equal|make|made|give|gave|pay|paid"
    r"|sold|spent|took|need|count|say|think|remain|to|of|at|with|by|as|for|but|so|then|thus|hence"
    r"|therefore|only|still|now|total|answer|result|est|ist|sind|son|sont|hay|da|ergibt|adalah"
    r"|reste|quedan|bleiben|usd|eur|(?:will|would|can|must|we|they|you) \w+"
    r"|\w+(?:s|ed|ing|ly))|'s|[^a-z ]|^) *$"
)
_COMPARED = re.compile(r" (?:more|less|fewer|greater|smaller|larger|higher|lower) than\b")
_COUNTS_ORDERS = re.compile(r"(?i)\b(?:factorial|arrang|permut|orderings|ways\b)|\d! ?[-+*/=]")
_SUMS_UP = re.compile(
    r"(?i)=|\*\*|\b(?:total|altogether|in all|overall|left|remain\w*|result|answer|final\w*"
    r"|get|gives)\b|^\W*(?:that|it|this)(?:'s| is| makes| leaves| comes to)\W+\d"
)

# What shows that a box holds only a part of the answer.
_OPERAND_BEFORE = re.compile(
    r"(?:[\d+*/^<>±≤≥≠√]|\S ?-|\\(?!displaystyle|q?quad|\w*arrow|implies|therefore|approx)[a-zA-Z]+"
    r"\{?)[ $]*$"
)
_OPERAND_AFTER = re.compile(r"[ $]*(?:[+*/^<>±]|-? ?\d|\\(?!q?quad|end|checkmark|\w*square)[a-z])")
_NOT_ALONE = re.compile(
    r"\W*(?:(?:and|or|to) \W*\d|,\W*\d|(?:is|was|would be) (?:not|wrong|incorrect)\b|isn't)|\W*\?"
)

_PLAIN = {"-", "+", "/", "frac", "{", "}", "(", ")", "[", "]"}
# 10-12 is a range and 17 * 23 is no result, so such a text equals only itself.
_UNFINISHED = re.compile(r"(?=.*[\d)] [-+*(] )(?:(?:\d[\d.,]*|[-+*/()])(?: |$))+")
_MOST_SPANS = 60
_LONGEST_STATEMENT = 6  # In words. A longer one, with more numbers to come, is only a first step.


class NumberReader:
    """Reads 1,2 as a decimal unless the reply is in English or the number is in a box.

    A reference is read with no reply around it.
    """

    nouns, has_initials = "", False

    def __init__(self, reply: str, question: str) -> None:
        self._reply, self._question = reply, question
        self._decimal_comma = not _ENGLISH.search(reply)

    @cached_property
    def _asked(self) -> set[str]:
        """The numbers and formulas that the question itself has."""
        spans = spans_in(plain(self._question))
        numbers = {part.text for span in spans for part in span.parts if part.kind == "numeral"}
        return numbers | {span.spelling for span in spans}

    def mentions(self, text: str) -> list[Taken]:
        spans = [span for span in spans_in(plain(text)) if span.has_number]
        return [self._taken(span, text) for span in spans[:_MOST_SPANS]]

    def is_working(self, statement: Statement) -> bool:
        """Whether the answer is still to come, as after a heading "Answer:"."""
        first = cues.REMARK.split(_ASIDE.sub("", statement.body))[0]
        is_item = re.fullmatch(r"1[.)]", first) and re.search(r"(?m)^2[.)]", statement.rest)
        is_step = is_item or "=" in first or len(first.split()) > _LONGEST_STATEMENT
        return bool(re.search(r"\d", statement.rest) and (is_step or first.endswith(":")))

    def stated(self, statement: Statement) -> tuple[Taken, str]:
        if statement.is_enclosed:
            return self._enclosed(statement), statement.rest
        taken, remarks = self._sentence(statement.body, is_announced=True)
        return taken, remarks + statement.rest

    def unannounced(self, text: str) -> tuple[Taken, str]:
        """Reads the last sentence, but for a courtesy, an aside or a comment on a bold number."""
        said, rest = sentences(text), ""
        while said[1:] and (cues.COURTESY.search(said[-1]) or cues.BY_THE_WAY.match(said[-1])):
            rest = f"\n{said.pop()}{rest}"
        if said[1:] and not re.search(r"\d", said[-1]) and re.search(r"\*\*\W*\d", said[-2]):
            rest = f"\n{said.pop()}{rest}"
        if not said:
            raise Unclear(NO_ANSWER)
        if cues.STEP.match(said[-1]):
            raise Unclear("it ends in the middle of its working.")
        if said[1:] and (cues.WITHDRAWAL.search(said[-1]) or cues.SECOND_THOUGHT.search(said[-1])):
            raise Unclear("it ends in doubt.")
        taken, remarks = self._sentence(said[-1], is_announced=False)
        if self._reply and not self._follows_from(" ".join(said[:-1]), said[-1], taken):
            raise Unclear("its last sentence does not follow from the rest.")
        # A reply may also open with its answer, or list several, as in "x = 3" and "x = 7".
        others = [each for each in said[-2:-1] if _shape(each) == _shape(said[-1])]
        if said[1:] and re.fullmatch(r"\W*0\W*", _shape(said[0])) and said[0] != "1.":
            others.append(said[0])
        for other in others:
            if not any(same(each.value, taken.value) for each in self.mentions(other)):
                raise unsettled(other, taken.shown)
        return taken, remarks + rest

    def _follows_from(self, before: str, last: str, taken: Taken) -> bool:
        """Whether the last sentence concludes, repeats a result, or keeps to the subject."""
        if cues.CONCLUSION.search(last) or _SUMS_UP.search(last):
            return True
        if cues.REFUSAL.search(before):
            return False
        subject = cues.topics(last)
        if not (subject and re.search(r"\d", before)):
            return True
        if subject & cues.topics(f"{before} {self._question}"):
            return True
        return any(same(each.value, taken.value) for each in self.mentions(before[-200:]))

    def _enclosed(self, statement: Statement) -> Taken:
        """A box holds the value, and the words around it must leave that value as it is."""
        body = plain(statement.body)
        spans = spans_in(body, is_formula=True)
        if not spans:
            raise Unclear(NO_ANSWER)
        if "\\begin" in body:
            return Taken(_squeezed(body), _squeezed(body), _squeezed(body))
        span = self._chosen(spans, body) if spans[1:] else spans[0]
        if "=" not in body and re.search(r"\d", span.before):
            raise unsettled(span.before, span.written)
        self._check_words(span.before, span.written, span.after)
        lead = self._without_asked_bound(plain(statement.lead)[-80:])
        after = plain(statement.rest.partition("\n")[0])
        after = cues.REMARK.split(_ASIDE.sub("", first_sentence(f"0{after}")[0]))[0][1:]
        is_operand = _OPERAND_BEFORE.search(lead) or _OPERAND_AFTER.match(after)
        if is_operand or _CHANGE_BEFORE.search(lead) or _CHANGE_AFTER.match(after):
            raise Unclear("its box holds only a part of its answer.")
        if _NOT_ALONE.match(after):
            raise Unclear(f"it does not commit to {span.written[:40]}.")
        return self._taken(span, statement.body, is_boxed=True)

    def _sentence(self, sentence: str, *, is_announced: bool) -> tuple[Taken, str]:
        """The value of a sentence, and its remarks."""
        if sentence.rstrip("*_ ").endswith(("?", "\uff1f")):
            raise Unclear("it ends on a question.")
        asides = _ASIDE.findall(sentence)
        if any(cues.HEDGE.search(each) or _OPEN_ASIDE.match(each) for each in asides):
            raise unsettled(sentence)
        clause = _WORKED_OUT.sub(r"\1 = ", _CORRECTED.sub("", _ASIDE.sub("", sentence)))
        opens_with_value = is_announced and re.match(rf"(?i)\W*(?:{_ROUGHLY} \W*)?\d", clause)
        if not opens_with_value:
            clause = _concluded(_OPENING_REASON.sub("", clause)) or clause
        remarks = ""
        if remark := cues.REMARK.search(clause, 1):
            clause, remarks = clause[: remark.start()], clause[remark.start() :]
        if re.search(r"[,;] (?:but|though|although)\b", remarks):
            raise unsettled(sentence)
        # 5! is a factorial where it stands alone or where orders are counted, and else a cheer.
        text = plain(clause).strip()
        is_alone = not is_announced and re.fullmatch(r"\d+!", text)
        is_counted = re.search(r"\b1?\d!$", text) and _COUNTS_ORDERS.search(
            f"{self._question} {self._reply}"
        )
        if not (is_alone or is_counted):
            text = re.sub(r"(?:(?<!\.\.)\.|[!\u3002])$", "", text)
        span = self._chosen(spans_in(text), clause)
        if opens_with_value and "=" not in text and re.search(r"\d", span.before):
            raise unsettled(span.before, span.written)
        self._check_words(span.before, span.written, span.after)
        if _ABOUT_THE_TASK.search(span.before) or "this question" in span.after:
            raise Unclear(NO_ANSWER)
        is_bare = span.written.isdigit() and not re.match(r"%| ?[^\W\d]", span.after)
        if is_bare and not (_LEADS_TO_VALUE.search(span.before[-40:]) or "**" in clause):
            raise Unclear(f"it only mentions {span.written[:40]}.")
        return self._taken(span, clause), remarks + "".join(asides)

    def _chosen(self, spans: list[Span], clause: str) -> Span:
        """The one span that states a value, where the others only set the scene."""
        if len(spans) > _MOST_SPANS:
            raise unsettled(*(span.written for span in spans))
        found = [
            span for span in spans if span.has_number and not _A_NAME.search(span.before[-20:])
        ]
        if not found:
            if len(spans) == 1 and not re.search(r"\w", spans[0].before + spans[0].after):
                return spans[0]
            raise Unclear(NO_ANSWER)
        if found[1:]:
            found = self._narrowed(found, clause)
        if len({span.spelling for span in found}) > 1:
            raise unsettled(*(span.written for span in found))
        return found[-1]

    def _narrowed(self, found: list[Span], clause: str) -> list[Span]:
        """Prefers what is bold, what follows the working, and what the question does not say."""
        for first, second in pairwise(found):
            is_joined = re.match(r"\W* (?:to|and|und|et) \W*\d", first.after) and "=" not in clause
            if is_joined and not {first.spelling, second.spelling} <= self._asked:
                return found
        bold = {span.spelling for each in _BOLD.findall(clause) for span in spans_in(plain(each))}
        found = [span for span in found if span.spelling in bold] or found
        results = [
            span
            for earlier, span in zip([None, *found], found, strict=False)
            if "=" in span.written
            or (earlier and earlier.parts[2:] and _EQUALS.search(span.before))
        ]
        if len(results) == 1:
            found = found[found.index(results[0]) :]
        found = [span for span in found if not span.before.endswith(" per ")] or found
        new = [span for span in found if span.spelling not in self._asked] or found
        sets_scene = all(_CIRCUMSTANCE.search(span.before[-20:]) for span in new[:-1])
        return new[-1:] if sets_scene else new

    def _check_words(self, before: str, value: str, after: str) -> None:
        """Raises Unclear unless the words on both sides of a value leave it as it is."""
        before = self._without_asked_bound(before[-500:])
        is_relative = _COMPARED.match(after) and not re.search(r"\w", before)
        if is_relative or _CHANGE_BEFORE.search(before) or _CHANGE_AFTER.search(after):
            raise Unclear(f"it gives a bound or a part of its answer: {value[:40]}.")
        words = f"{before} {after}"
        # "6 did not pass" answers "How many did not pass?".
        for denial in re.findall(r"(?:\bnot|n't|\bno|\bnever) \w{3,}", words):
            if denial in self._question and not denial.endswith((" the", "correct", "right")):
                words = words.replace(denial, "")
        if cues.is_uncommitted(words) or cues.ALTERNATIVE.search(words):
            raise Unclear(f"it does not commit to {value[:40]}.")
        unit = re.sub(r"(?:\bfor|(?<=\w) of) \$?[a-z]\b", "", after)
        symbols = "".join(part.text for part in tokens(f"1{unit}") if part.kind == "symbol")
        if cues.CONTRAST.search(after) or re.search(r"[^-,/!()\[\]{}]", symbols):
            raise Unclear(f"it goes on after {value[:40]}.")

    def _without_asked_bound(self, before: str) -> str:
        """The words before a value, without the "at least" that answers "What is the least?"."""
        for asks, bound in ((_ASKS_LEAST, _AT_LEAST), (_ASKS_MOST, _AT_MOST)):
            if asks.search(self._question):
                before = re.sub(rf"(?i)\b(?:{bound})\W*$", "", before)
        return re.sub(rf"(?i)\b(?:a (?:minimum|maximum) of|{_ROUGHLY})\W*$", "", before)

    def _taken(self, span: Span, clause: str, *, is_boxed: bool = False) -> Taken:
        """A plain number's key is its value, and a formula's is its spelling."""
        parts = self._result(span.parts)
        written = span.written[parts[0].start - span.parts[0].start :]
        value: Value = " ".join(part.text for part in parts)
        symbols = {part.text for part in parts if part.kind == "symbol"}
        repeats_question = not symbols <= _PLAIN and value in self._asked
        if not (repeats_question or _UNFINISHED.fullmatch(str(value))):
            with suppress(NoValue):
                value = value_of(parts, decimal_comma=self._decimal_comma and not is_boxed)
        if SYMBOLIC.search(written):
            key = _squeezed(clause if parts == span.parts else clause.split("=")[-1])
            is_in_prose = re.search(r"(?<!\\)\b[a-z]{2}", span.before)
            return Taken(_squeezed(written) if is_in_prose else key, value, key)
        if re.search(r"(?i)\d(?:e[-+]?\d|k\b|bn\b)", written):
            return Taken(key := _squeezed(written).lower().strip("()"), value, key)
        if isinstance(value, Fraction) and symbols <= _PLAIN:
            return Taken(_shown(span.before[-1:] + written), value, str(value))
        return Taken(key := "".join(written.split()), value, key)

    def _result(self, parts: list[Token]) -> list[Token]:
        """The 18 of 9 * 2 = 18, of x = 18, and of n >= 18 if the question asks for the least."""
        signs = [at for at, part in enumerate(parts) if part.text in RELATIONS[:-2]]
        if not signs or signs[-1] == len(parts) - 1:
            return parts
        said = {parts[at].text for at in signs}
        asked = {">=": _ASKS_LEAST, "<=": _ASKS_MOST}.get("".join(said))
        is_asked_bound = asked and signs == [1] and asked.search(self._question)
        subject = "".join(part.text for part in parts[: signs[0]])
        is_name = re.fullmatch(r"[^\W\d]*(?:_\{?\w+\}?)?(?:\(.*\))?|\\\w+", subject)
        is_worked = not any(re.fullmatch("[A-Za-z]", part.text) for part in parts[: signs[0]])
        is_list = any(part.text == "," for part in parts[signs[0] : signs[-1]])
        if is_asked_bound or (
            said == {"="} and not is_list and (is_name or is_worked or signs[1:])
        ):
            return parts[signs[-1] + 1 :]
        return parts


def _concluded(sentence: str) -> str | None:
    """What follows the last "so" or "therefore", if it has a number and nothing denies it."""
    cue = max(cues.CONCLUSION.finditer(sentence), key=re.Match.start, default=None)
    if not cue:
        return sentence
    is_asserted = cue[0][0] in ",;" or cues.asserts(sentence[: cue.start()])
    return (
        sentence[cue.end() :] if is_asserted and re.search(r"\d", sentence[cue.end() :]) else None
    )


def _shape(sentence: str) -> str:
    """The sentence with 0 for each of its numbers."""
    return re.sub(r"-?\d[\d.,]*", "0", sentence)


def _squeezed(formula: str) -> str:
    return "".join(formula.split()).strip("$.")


def _shown(number: str) -> str:
    """A plain number without its currency or grouping."""
    number = re.sub(r"(?<=\d)(?:\\,)?(?=\\[dt]?frac)", " ", re.sub(r"^[^-+\d.\\$€£(]", "", number))
    return re.sub(r"[$€£()\[\]+]", "", numerals.by_value(fold(number).text)).strip()
