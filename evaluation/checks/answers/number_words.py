"""Reads English numbers that are written in words."""

import re

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
    " sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(_SMALL.split())} | {
    word: 10 * tens for tens, word in enumerate(_TENS.split(), 2)
}
_BELOW_100 = (
    rf"(?:(?:{_TENS.replace(' ', '|')})(?:[- ](?:{'|'.join(_SMALL.split()[1:10])}))?"
    rf"|{_SMALL.replace(' ', '|')})\b"
)
_BELOW_1000 = rf"{_BELOW_100}(?: hundred\b(?: (?:and )?{_BELOW_100})?)?"
_IN_WORDS = re.compile(rf"(?i)\b{_BELOW_1000}(?: thousand\b(?:,? (?:and )?{_BELOW_1000})?)?")
_COUNTS_ONE = re.compile(r"(?i)(?:^|\b(?:is|are|has|have|only|just|exactly))\W*$")


def in_digits(text: str) -> str:
    """Writes numbers in words as digits, but leaves the "one" of "a hard one"."""

    def digits(found: re.Match[str]) -> str:
        words = re.findall("[a-z]+", found[0].casefold())
        before, after = text[max(found.start() - 12, 0) : found.start()], text[found.end() :][:12]
        is_pronoun = not _COUNTS_ONE.search(before) or re.match(
            r" (?:of|way|can|could|must|that|who)\b" if before.strip("* ") else r" \w", after
        )
        is_repeated = re.match(r" \(\d", after)  # As in "eighteen (18)".
        if is_repeated or not found[0].isascii() or (words == ["one"] and is_pronoun):
            return found[0]
        total = 0
        for word in words:
            if word == "hundred":
                total += total % 1000 * 99
            else:
                total = total * 1000 if word == "thousand" else total + _WORDS.get(word, 0)
        return str(total)

    return _IN_WORDS.sub(digits, text)
