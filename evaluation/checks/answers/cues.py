"""The words by which a reply announces, concludes, denies, hedges or withdraws an answer."""

import re


def _any_of(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives), re.IGNORECASE)


# Announcing

ANSWER = (
    r"(?:\b(?:answer|respuesta|resposta|risposta|réponse|antwort|antwoord|ответ|jawaban(?:nya)?"
    r"|cevap|odpowiedź|đáp án|svar(?:et)?|الإجابة|الجواب|उत्तर)|答案|答え|正解|정답)"
    r"(?: (?:final|finale|correcta|correcte|correta|corretta"
    r"|to (?:the|this|your) (?:question|problem)))?"
)
IS = (
    r"[*_]*(?: ?[:=\uff1a]|,? (?:(?:is|(?:would|should|must|will) be"
    r"|es|est|ist|lautet|adalah|är|هي|هو|[éè])\b[*_]*:?)"
    r"|[是为は은][:\uff1a]?|[ \t]*\n)"
)
SOMEONE_ELSES = _any_of(
    r"\b(?:each|every|wrong|incorrect|tempting|common|possible|naive|previous)\W*$"
)
"""Ends the words before an answer that is not the reply's own."""
STEP = _any_of(
    r"^\W*(?:\d+[.)] )?(?:step \d|first(?:ly)?\b|next\b|let's|let (?:me|us)\b|(?:we|I) need to)"
)
CONCLUSION = _any_of(
    r"(?:^|[,;] (?:and )?)(?:so|which (?:gives|means|makes|leaves)|leaving|making|giving)\b",
    r"\b(?:therefore|thus|hence|a total of)\b|所以|因此",
)
COURTESY = _any_of(
    r"\bhope\b|let me know|feel free|thank|anything else|good luck|would you like",
    r"^\W*(?:done|that(?:'s| is) (?:the|my) (?:final )?answer)\W*$",
)
BY_THE_WAY = _any_of(r"\W*(?:note\b|by the way|fun fact|p\.s\.|tip:|sources?:|confidence\b)")
REMARK = _any_of(
    r",? (?:because|since|rather than|instead of)\b|, (?:and )?not\b| as (?:it|this)\b",
    r", (?:as(?! well)|which|while|whereas|unlike|where|i\.e\.|that is|porque|car|weil|denn)(?!\w)",
    r" ?\u2014| - (?=[a-z]{2})|[,\uff0c] ?因为",
)
"""Begins a reason or a rejected alternative, which may follow a value."""

# Not committing

DENIAL = _any_of(
    r"n't\b|~~|\bfar from\b|\b(?:refuse|nobody|mistake(?:n|nly| is)|avoid)\b",
    r"\b(?:least likely|different from|fails|discard|disregard|contradicts|violates)\b",
    r"\b(?:not|no|never|cannot|neither|nor|hardly|unlikely|except|anything but|wrong"
    r"|incorrect(?:ly)?|false|doubt|unable|impossible|rules? out|ruled out|eliminate|exclude|reject"
    r"|nicht|kein\w*|falsch|pas|faux|não|non|niet|geen|nie|не|нет|неверн\w+|bukan|tidak|değil"
    r"|không|ليس\w?|नहीं)\b|[不错錯❌]|ません|ではな|じゃな|아니|아닙",
)
HEDGE = _any_of(
    r"\b(?:maybe|perhaps|possibly|might|(?-i:may)|could (?:also |well )?be|whether|unless|either"
    r"|unsure"
    r"|suppos\w+|assume|guess\w*|tempt\w+|at first|initially|originally|previously|thought"
    r"|(?:some|many|people|others|students|friend|you|they) (?:\w+ )?(?:say|said|think|claim)s?"
    r"|if (?:the|my|your|it)(?: \w+)?(?: answer| is| were| was)"
    r"|(?:naive|common|possible) answer|for example|e\.g|vielleicht|peut-être|quizás?|tal vez"
    r"|talvez|forse|возможно)\b|可能|也许|かも",
)
REFUSAL = _any_of(r"\b(?:sorry|I(?: cannot| can't| do not know| don't know|(?:'m| am) unable))\b")
ALTERNATIVE = _any_of(r"\b(?:or|between|versus|vs|oder|ou|oppure|или|atau|veya)\b|或|または|또는")
CONTRAST = _any_of(r"\b(?:but|however|although|though|yet|aber|mais|pero|но)\b|但")

# Taking back

WITHDRAWAL = _any_of(
    r"^\W*(?:wait|actually|correction|sorry|hmm+|oops|hold on|no(?=[,.!]|$)|nope|or not|edit:"
    r"|nein|warte)",
    r"\b(?:(?:scratch|ignore|disregard|forget|strike) (?:that|this|my|the above)|never ?mind"
    r"|on (?:second thought|reflection)|(?:my|I made an?) (?:\w+ )?(?:mistake|error)|not really"
    r"|just kidding"
    r"|I (?:forgot|misread|miscalculated|was wrong|retract|withdraw|disagree|take (?:that|it) back)"
    r"|not (?:sure|certain)|I(?: cannot| can't| could not| don't know| do not know|(?:'m"
    r"| am) unable)"
    r"|let me (?:redo|reconsider|recalculate|try again|start over)"
    r"|not enough (?:information|to (?:answer|tell|say))"
    r"|none of (?:the|these) (?:options|answers|choices)"
    r"|answer is (?:unknown|unclear|undefined|something else))\b|等等|^\W*不对",
)
REJECTION = _any_of(
    r"\b(?:that|this|it|which|answer)(?:'s| is| was| seems| looks| (?:must|would|turns out to) be)"
    r"(?: \w+ly)?"
    r" (?:wrong|incorrect|false|impossible|a mistake|not (?:right|correct|true|the answer|it)\b)",
    r"\b(?:that|this|it|which) (?:isn't|can't be|cannot be) (?:right|correct|true|the answer|it)\b",
    r"\b(?:that|this|it|which) does(?: not|n't) (?:satisfy|work|fit|hold|add up|check out|seem)",
)
"""Says that what was last named is wrong."""
SECOND_THOUGHT = _any_of(
    r"^\W*(?:or|alternatively|however|but|unless|maybe|perhaps|then again|instead|update)\b",
    r"\b(?:could|might|may|should) (?:also |well )?be\b|\b(?:or|but) (?:maybe|perhaps|possibly)\b",
    r"\b(?:(?:check|look|count)ing again|re-?(?:check|calculat|count|read)ing|on closer)\b",
    r"\banother (?:solution|answer|root|possibility)\b",
    r"\b(?:or rather|also (?:correct|right|valid|possible|works|an? (?:answer|solution)))\b",
)
"""Takes an answer back if another one comes with it."""


_EMBEDS = re.compile(
    r"(?i)(?P<frame>.*\b(?:that|says?|said|thinks?|believes?|argues?|claims?))\W+"
    r"(?:the|my|our|it)\b(?: [\w']+){0,5}\W*$"
)
_VOUCHES = _any_of(
    r"\b(?:I|we)(?:'d| would| can)?(?: \w+ly)? (?:think|believe|say|know|get)(?: that)?$",
    r"\b(?:conclud|find|found|see|show|mean|confirm|follow|sure|confident|clear|tell|determin"
    r"|indicat|suggest|impl|prov|deduc|hav|obtain|reveal|giv|not(?:e|ic))\w*(?: us)? that$",
)
_DENIES_ALL = _any_of(r"\b(?:not|n't) (?:true|the case|think|believe) that\b")
_SAYS_NOTHING = _any_of(
    "the|this|that|these|there|and|for|with|from|are|was|were|has|have|had|will|its|one"
)
_DESCRIBING = _any_of(r"\b(?:who|that|which) (?:\w+ )?(?:not|cannot|\w+n't)\b(?: \w+ either)?")


def topics(text: str) -> set[str]:
    """The stems of the words that tell what a text is about."""
    words = re.findall(r"\b[a-z]{3,}\b", text.lower())
    return {word.removesuffix("s")[:4] for word in words if not _SAYS_NOTHING.fullmatch(word)}


def is_uncommitted(words: str) -> bool:
    """Whether the words deny or hedge what they say."""
    return bool(DENIAL.search(words) or HEDGE.search(words))


def asserts(lead: str) -> bool:
    """Whether a sentence that begins so states what comes next as the reply's own view.

    A statement inside another counts only after words that vouch for it, such as "we find that".
    """
    clause = re.split(r"[,;] |[\uff0c\uff1b]|\b(?:so|therefore|thus|hence|and)\b", lead)[-1]
    clause = _DESCRIBING.sub("", clause[-200:])
    outer = _EMBEDS.match(clause)
    if outer and not _VOUCHES.search(outer["frame"]):
        return False
    return not (is_uncommitted(clause) or _DENIES_ALL.search(lead))
