"""Numbers as people write them: where one ends, and which spellings have the same value."""

import re
import unicodedata
from math import gcd

_CURRENCY = "$\u00a2-\u00a5\u0e3f\u20a0-\u20c0"
_RAISED = "\u2070\u00b9\u00b2\u00b3\u2074-\u2079"
_THIN_GROUPS = re.compile(r"(?<![\d.,])\d{1,3}(?:[\u00a0\u2009\u202f]\d{3})++(?!\d)")
_POWER = re.compile(rf"(?<![\d.,])(\d{{1,2}}(?:\.\d+)?)(?=\u207b?[{_RAISED}])")
_FOOTNOTE = re.compile(rf"(?:(?<=\d)|(?<=\d[.,]))(?=[{_RAISED}\u2080-\u2089\u2460-\u2473])")
_MIXED = re.compile(r"(?<=\d)(?=[\u00bc-\u00be\u2150-\u215e])")
_WIDE_COMMA = re.compile(r"(?<=\d)\uff0c(?=\d)(?!\d{3}(?!\d))")

_GROUPED = r"(?:[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})"
_ONE_NUMBER = re.compile(rf"\d+,\d+|{_GROUPED}(?:\.\d+)?|\d{{1,3}}(?:\.\d{{3}})+,\d+")
_DIGITS_AND_MARKS = "0123456789.,"
_LONGEST_NUMBER = 60
_INSIDE = re.compile(
    r"""
      (?<=\d) (?=\.?\d)                # 2|5 and 5|.5
    | (?<=\d\.) (?=\d)                 # 5.|5
    | (?<=\.) (?<![\w.]\.) (?=\d)      # .|5 but not No.|5
    | (?<=\d) (?=\^\{?-?\d)            # 10|^6
    | (?<=\d\^) (?=-?\d) | (?<=\d\^[{-]) (?=-?\d)
    | (?<=\d) (?=\ \d/\d\d?(?![\d/]))  # 2| 1/2
    | (?<=\d) (?='\d{3}(?!\d))         # 12|'500
    | (?<=\d') (?=\d{3}(?!\d))         # 12'|500
    """,
    re.VERBOSE,
)
# Three parts, or a part of four digits, make a date. A price or a decimal makes a rate.
_FRACTION = re.compile(rf"(?<![\d/{_CURRENCY}])(?<!\d[.,])(\d{{1,3}})/(\d{{1,3}})(?![\d/])")
_MAGNITUDE = re.compile(r"(?:k|mn?|bn?| ?(?:thousand|[mb]illion|trillion))\b")
_AMOUNT = re.compile(rf"-[{_CURRENCY}]?\.?\d")

_GROUPS = re.compile(rf"(?<![\d.,])(?:{_GROUPED}|[1-9]\d{{0,2}}(?:[ ']\d{{3}})+)(?!,?\d)")
_NO_CENTS = re.compile(r"(?<![\d.,])(\d+)(?:\.00?|,00)(?![.,]?\d)")
_PRICE = re.compile(rf"[{_CURRENCY}]")
_SPACED_PRICE = re.compile(rf"(?<=\d) (?=[{_CURRENCY}](?!\d))|(?<=(?<!\w)[{_CURRENCY}]) (?=\d)")
_ROUND_CENTS = re.compile(rf"([{_CURRENCY}]-?\d+\.\d)0(?!\d)")
_SIGNED_CURRENCY = re.compile(rf"-([{_CURRENCY}])(?=\.?\d)")


def spell_out(text: str) -> str:
    """Keeps apart what NFKC would join, since it makes 25 of a 2 with a raised 5."""
    text = _THIN_GROUPS.sub(lambda number: ",".join(number[0].split()), text)
    text = _FOOTNOTE.sub(" ", _POWER.sub(r"\1^", text))
    return _WIDE_COMMA.sub(", ", _MIXED.sub(" ", text))


def by_value(text: str, *, is_phrase: bool = False) -> str:
    """A folded text with its amounts respelt: -$5,000.00 becomes $-5000.

    A phrase keeps its zeros unless it is a price, or version 2.0 would be found in "step 2".
    """
    if is_price := _PRICE.search(text):
        text = _SPACED_PRICE.sub("", text)
    text = _GROUPS.sub(lambda number: "".join(filter(str.isdigit, number[0])), text)
    text = _SIGNED_CURRENCY.sub(lambda m: f"{m[1]}-" if is_sign(text, m.start()) else m[0], text)
    if is_phrase and not is_price:
        return text
    return _ROUND_CENTS.sub(r"\1", _NO_CENTS.sub(r"\1", text))


def is_scaled(text: str, position: int) -> bool:
    """Whether a number ends there and is multiplied, as in $29k or $1.5 million."""
    return text[position - 1].isdigit() and bool(_MAGNITUDE.match(text, position))


def is_sign(text: str, position: int) -> bool:
    """Whether a minus sign stands there, and not the hyphen of 3-5, 5%-9% or ORD-5."""
    if position < 0 or not _AMOUNT.match(text, position):
        return False
    before = text[max(position - 2, 0) : position].rjust(2)
    if unicodedata.category(before[1]) == "Sc":
        return not before[0].isdigit()
    if before[0].isalnum() and before[1] in ".\"'":
        return False  # a unit, as in 9 a.m.-5 p.m. or 10"-12"
    if before[1].isalpha():
        return unicodedata.east_asian_width(before[1]) == "W"  # such scripts leave out the space
    return not before[1].isalnum() and before[1] not in ")]%\u00b0-"


def splits_number(text: str, position: int) -> bool:
    """Whether that place in a folded text is inside a number."""
    before, after = text[max(position - 1, 0) : position], text[position : position + 1]
    if not before or not after:
        return False
    if _INSIDE.match(text, position) or is_sign(text, position - 1):
        return True
    if after.isdigit() and not before.isdigit() and is_sign(text, position - 2):
        return True  # -$|5
    if (before.isdigit() and after == ",") or (before == "," and after.isdigit()):
        return _comma_joins(text, position - (before == ","))
    if "/" in (before, after):
        near = _FRACTION.finditer(text, max(position - 4, 0), position + 6)
        return any(_splits_fraction(fraction, position) for fraction in near)
    return False


def _splits_fraction(fraction: re.Match[str], position: int) -> bool:
    """Nobody writes 120/80 for a fraction, and 7/10 is more often a mark of 7."""
    above, below = int(fraction[1]), int(fraction[2])
    if below in (10, 100):
        return position == fraction.start(2)
    return gcd(above, below) == 1 and fraction.start() < position < fraction.end()


def _comma_joins(text: str, comma: int) -> bool:
    """True in 1,200 and 1,5, and false in the lists 4,17,23 and [1,5]."""
    left = text[max(comma - _LONGEST_NUMBER, 0) : comma]
    right = text[comma + 1 : comma + _LONGEST_NUMBER]
    before, after = left.rstrip(_DIGITS_AND_MARKS), right.lstrip(_DIGITS_AND_MARKS)
    if not (left[-1:].isdigit() and right[:1].isdigit()):
        return False
    if not (left[-1] + right[0]).isascii():
        return True
    digits = f"{left[len(before) :]},{right[: len(right) - len(after)]}".strip(".,")
    bracketed = before.endswith("[") and not re.fullmatch(rf"{_GROUPED}(\.\d+)?", digits)
    return bool(_ONE_NUMBER.fullmatch(digits)) and not bracketed
