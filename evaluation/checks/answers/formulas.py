"""The grammar of mathematics in LaTeX or plain text. A formula is read whole or not at all.

    list     = relation {"," relation}
    relation = side {("=" | "<" | "<=" | ">" | ">=" | "!=" | ":" | "cup") side}
    side     = ["-"] "infty" | sum
    sum      = product {("+" | "-") product}
    product  = signed {("*" | "/") signed | power}
    signed   = {"+" | "-"} power
    power    = atom {"!"} ["^" signed]
    atom     = numeral [fraction | scale] | name | fraction | root | function | bracketed list

No text is ever run as code, and the length and depth of a formula are limited.
"""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from evaluation.checks.answers import quantities
from evaluation.checks.answers.quantities import (
    Group,
    NoValue,
    Sampled,
    Scalar,
    Value,
    combined,
    power,
)

_MOST_TOKENS = 150
_DEEPEST = 20
_LONGEST_NUMERAL = 200

_SCALES = {
    **{"dozen": 12, "hundred": 100, "thousand": 10**3, "lakh": 10**5, "million": 10**6},
    **{"crore": 10**7, "billion": 10**9, "trillion": 10**12, "bn": 10**9},
    **{"百": 100, "千": 10**3, "万": 10**4, "萬": 10**4, "만": 10**4, "亿": 10**8, "億": 10**8},
}
_FUNCTIONS = {
    **{name: name for name in ("sinh", "cosh", "tanh")},
    **{name: name for name in ("sin", "cos", "tan", "cot", "sec", "csc", "exp", "ln")},
    **{"arcsin": "asin", "arccos": "acos", "arctan": "atan", "abs": "fabs", "log": "ln"},
}
_GREEK = ("pi", "alpha", "beta", "gamma", "theta", "lambda", "mu", "sigma", "phi", "omega")
_SPELLINGS = {
    "*": r"\times \cdot × · ⋅",  # noqa: RUF001
    "/": r"\div ÷",
    "^": "**",
    "=": r"\approx ≈",
    "<": r"\lt",
    ">": r"\gt",
    "<=": r"\le \leq \leqslant ≤",
    ">=": r"\ge \geq \geqslant ≥",
    "!=": r"\ne \neq ≠",
    "frac": r"\frac \dfrac \tfrac",
    "binom": r"\binom \dbinom \tbinom",
    "sqrt": r"\sqrt √",
    "infty": r"\infty ∞",
    "cup": r"\cup ∪",  # noqa: RUF001
    **{name: f"\\{name}" for name in (*_FUNCTIONS, *_GREEK)},
    "pi": r"\pi π",
}
_SYMBOLS = {each: name for name, all_ in _SPELLINGS.items() for each in all_.split()}
RELATIONS = ("=", "<", "<=", ">", ">=", "!=", ":", "cup")
OPENING, CLOSING = ("(", "[", "{", "\\{"), (")", "]", "}", "\\}")

_SEPARATOR = r"(?:,\\!|,|\{,\}|\\[,;: ]|[ '])"
_GROUPED = rf"[1-9]\d{{0,2}}(?:{_SEPARATOR}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
_WITH_POINT = rf"(?:{_GROUPED})(?:\.\d+)?(?!,?\d)"
_WITH_COMMA = r"(?:[1-9]\d{0,2}(?:[. ]\d{3})+|\d+)(?:,|\{,\})\d+(?![.,]?\d)"
_UNGROUPED = r"(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_UNIT_POWER = r"(?:\^\{?-?\d\}?)?"
_UNIT_TAIL = rf"{_UNIT_POWER}(?:[/·][A-Za-z]+{_UNIT_POWER})*"
_UNIT_LETTER = "[mgshlLNJWVACF\u03a9]"
_SHORT_UNIT = re.compile(
    r"(?i)[kcmdn]?[mgl]|[kmgt](?:b|w|wh|hz|j|pa)|ms|hrs?|min|sec|yrs?|lbs?|oz|ft|in|mi|yd|mph|kph"
    r"|hz|pa|px|pts?|cal|mol|deg|st|nd|rd|th|[ap]m"
)
_TOKEN = re.compile(
    rf"""
      (?P<blank> \s | \\[,;:!\ ] | \\(?:left|right|[bB]igg?|q?quad|displaystyle)(?![a-z])
               | \\?\$ | [~\u00a2-\u00a5\u0e3f\u20a0-\u20c0] | \b(?:Rs\.?|USD|EUR|R(?=\$)) )
    | (?P<numeral> {_WITH_POINT}|{_WITH_COMMA}|{_UNGROUPED} )
    | (?P<times> (?<=\d)x(?=\d) | (?<=\d\ )x(?=\ \$?\d) )
    | (?P<scale> (?i:{"|".join(_SCALES)})s?(?![a-z]) )
    | (?P<known> (?:{"|".join(_FUNCTIONS)}|sqrt|pi)(?![a-z]) )
    | (?P<variables> (?:[xyz]{{2,3}}|abc?|[ab]c)\b )
    | (?P<word> [ap]\.m\b | [aAI](?=\ [\w$]) | \\?% | °\ ?[CF]?
              | (?:(?<=[\d}}$]\ )|(?<=\\[,;\ ]\ )|(?<=\\[,;])|(?<=\ \ ))
                (?:{_UNIT_LETTER}|[KTdt])\b{_UNIT_TAIL}
              | \u03bc[A-Za-z]{{1,3}}\b
              | [A-Za-z]'[a-z]+ | [A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f]{{2,}}
                (?:'[a-z]+|-?\d+\b)?{_UNIT_TAIL}
              | [^\W\d_A-Za-z\u0370-\u03ff]+ )
    | (?P<symbol> \\[A-Za-z]+ | \\[{{}}] | [<>!]= | \*\* | (?<=\d):(?=\d) | (?<=\d)\.\.\.
                | [-+*/^=<>!_|,()\[\]{{}}A-Za-z\u0370-\u03ff±×÷·\u2200-\u230b] )
    | (?P<other> . )
    """,  # noqa: RUF001
    re.VERBOSE | re.DOTALL,
)
_TOUCHING_UNIT = re.compile(rf"{_UNIT_LETTER}\b{_UNIT_TAIL}(?! ?[-+=])")
_PROPER = re.compile(r"\d+ / \d+(?![.\deE])|frac (?:\d\d(?!\S)|\{ \d+ \} \{ \d+ \})")


class Token(NamedTuple):
    kind: str
    """`numeral`, `scale` or `symbol` in a formula, and `word` outside one."""
    text: str
    start: int
    end: int


def tokens(text: str, *, is_formula: bool = False) -> Iterator[Token]:
    """The parts of a text. In prose 5m is five metres, and in a formula it is a product."""
    position = 0
    while found := _TOKEN.match(text, position):
        kind, part, (start, position) = found.lastgroup, found[0], found.span()
        follows_digit = text[start - 1 : start].isdigit()
        touches_number = follows_digit and not is_formula
        if kind == "numeral":
            yield Token(kind, part, start, position)
        elif kind == "scale":
            yield Token(kind, part.lower().removesuffix("s"), start, position)
        elif touches_number and re.match(r"[kK]\b", text[start : start + 2]):
            yield Token("scale", "thousand", start, position)
        elif touches_number and (unit := _TOUCHING_UNIT.match(text, start)):
            yield Token("word", unit[0], start, position := unit.end())
        elif kind == "variables" or (follows_digit and _is_product(part)):
            yield from (Token("symbol", text[at], at, at + 1) for at in range(start, position))
        elif kind in ("word", "other"):
            yield Token("word", part, start, position)
        elif kind != "blank":
            yield Token(
                "symbol", "*" if kind == "times" else _SYMBOLS.get(part, part), *found.span()
            )


def _is_product(letters: str) -> bool:
    """Whether letters that touch a number are variables, as in 2rh, and not a unit, as in 2kg."""
    return bool(re.fullmatch("[a-z]{2,3}", letters)) and not _SHORT_UNIT.fullmatch(letters)


def value_of(formula: Sequence[Token], *, decimal_comma: bool) -> Value:
    """Raises NoValue unless all of the formula is one value."""
    if len(formula) > _MOST_TOKENS:
        raise NoValue
    parser = _Parser(list(_with_commas_settled(formula, decimal_comma)))
    items = parser.items()
    if parser.next:
        raise NoValue
    return Group(",", items) if items[1:] else items[0]


def _with_commas_settled(formula: Sequence[Token], decimal_comma: bool) -> Iterator[str]:
    """A comma parts two numbers in (4,250), and in 1,2 unless it is a decimal comma."""
    depth = 0
    for token in formula:
        depth += (token.text in ("(", "[", "\\{")) - (token.text in (")", "]", "\\}"))
        if token.kind != "numeral":
            yield token.text
        elif re.search(r"\d,\d", token.text) and (
            depth or not (decimal_comma or re.fullmatch(_WITH_POINT, token.text))
        ):
            yield from re.split("(,)", token.text)
        elif re.fullmatch(f"{_WITH_POINT}|{_UNGROUPED}", token.text):
            yield re.sub(_SEPARATOR, "", token.text)
        else:
            yield re.sub(r"[. {}]", "", token.text).replace(",", ".")


class _Parser:
    """Has a method for each rule of the grammar, which takes its tokens and returns their value."""

    def __init__(self, parts: list[str]) -> None:
        self._left, self._depth = parts[::-1], 0

    @property
    def next(self) -> str:
        return self._left[-1] if self._left else ""

    def take(self, *wanted: str) -> str:
        return self._left.pop() if self.next in wanted else ""

    def need(self, *wanted: str) -> str:
        if not (taken := self.take(*wanted)):
            raise NoValue
        return taken

    def items(self) -> tuple[Value, ...]:
        items = [self.relation()]
        while self.take(","):
            items.append(self.relation())
        return tuple(items)

    def relation(self) -> Value:
        sides, signs = [self.side()], []
        while sign := self.take(*RELATIONS):
            signs.append(sign)
            sides.append(self.side())
        if signs and all(sign[0] == ">" for sign in signs):
            sides, signs = sides[::-1], [sign.replace(">", "<") for sign in reversed(signs)]
        return Group(" ".join(signs), tuple(sides)) if signs else sides[0]

    def side(self) -> Value:
        if self._left[-2:] in (["infty", "-"], ["infty", "+"]) or self.next == "infty":
            sign = Fraction(-1 if self.take("+", "-") == "-" else 1)
            return Group(self.take("infty"), (sign,))
        value = self.product()
        while operator := self.take("+", "-"):
            value = combined(operator, _scalar(value), _scalar(self.product()))
        return value

    def product(self) -> Value:
        value = self.signed()
        while (sign := self.take("*", "/")) or self._factor_follows():
            value = combined(sign or "*", _scalar(value), _scalar(self.signed()))
        return value

    def signed(self) -> Value:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise NoValue
        if sign := self.take("+", "-"):
            value: Value = combined(sign, Fraction(0), _scalar(self.signed()))
        else:
            value = self.power()
        self._depth -= 1
        return value

    def power(self) -> Value:
        value = self.atom()
        if self.take("!"):
            value = quantities.factorial(_scalar(value))
        return power(_scalar(value), _scalar(self.signed())) if self.take("^") else value

    def atom(self) -> Value:
        if _is_numeral(self.next):
            return self.number()
        if self.next in OPENING:
            return self.bracketed()
        if self.take("|"):
            inner = _scalar(self.side())
            self.need("|")
            return quantities.applied("fabs", inner)
        if self.take("frac"):
            return combined("/", self.argument(), self.argument())
        if self.take("binom"):
            whole, part = self.argument(), self.argument()
            below = map(quantities.factorial, (part, combined("-", whole, part)))
            return combined("/", quantities.factorial(whole), combined("*", *below))
        if self.take("sqrt"):
            degree = _scalar(self.bracketed()) if self.next == "[" else Fraction(2)
            return power(self.operand(), combined("/", Fraction(1), degree))
        if self.next in _FUNCTIONS:
            return self.function()
        if _is_name(self.next):
            return quantities.named(self._left.pop())
        raise NoValue

    def number(self) -> Scalar:
        """A numeral, with the fraction of 2 1/2 or the scale of 3 million."""
        numeral = self._left.pop()
        if len(numeral) > _LONGEST_NUMERAL:
            raise NoValue
        digits, _, exponent = numeral.lower().partition("e")
        value = combined("*", Fraction(digits), power(Fraction(10), Fraction(exponent or 0)))
        if numeral.isdigit() and _PROPER.match(" ".join(reversed(self._left[-7:]))):
            if self.next == "frac":
                part = _scalar(self.atom())
            else:
                above, _, below = (self._left.pop() for _ in range(3))
                part = combined("/", Fraction(above), Fraction(below))
            value = combined("+", value, part)
        while scale := self.take(*_SCALES):
            value = combined("*", value, Fraction(_SCALES[scale]))
        return value

    def bracketed(self) -> Value:
        opening, items, closing = self._left.pop(), self.items(), self.need(*CLOSING)
        is_pair = OPENING.index(opening) == CLOSING.index(closing)
        if is_pair and opening != "\\{" and not items[1:]:
            return items[0]
        if is_pair and "{" in opening:
            return Group("{}", items)
        if opening in "([" and closing in ")]" and items[1:]:
            return Group(opening + closing, items)
        raise NoValue

    def function(self) -> Scalar:
        name = self._left.pop()
        base = self.argument() if name == "log" and self.take("_") else None
        value = quantities.applied(_FUNCTIONS[name], self.operand(with_factors=True))
        if name != "log":
            return value
        # A bare log may be of any base, so it equals only another bare log.
        return combined("/", value, quantities.applied("ln", base or quantities.named("base")))

    def operand(self, *, with_factors: bool = False) -> Scalar:
        """What a root or a function applies to: the (x) of sin(x), or all of the 2x of sin 2x."""
        if self.next in OPENING:
            return _scalar(self.bracketed())
        value = _scalar(self.signed())
        while with_factors and _is_name(self.next):
            value = combined("*", value, _scalar(self.signed()))
        return value

    def argument(self) -> Scalar:
        r"""What LaTeX gives a command: a group or one character, so that \frac12 is a half."""
        if self.next.isdigit():
            digits = self._left.pop()
            if digits[1:]:
                self._left.append(digits[1:])
            return Fraction(digits[0])
        if self.next != "{" and not _is_name(self.next):
            raise NoValue
        return _scalar(self.atom())

    def _factor_follows(self) -> bool:
        return self.next in ("(", "{", "frac", "binom", "sqrt", *_FUNCTIONS) or _is_name(self.next)


def _is_numeral(part: str) -> bool:
    return part.lstrip(".")[:1].isdecimal()


def _is_name(part: str) -> bool:
    return part in _GREEK or (len(part) == 1 and part.isalpha() and part not in _SCALES)


def _scalar(value: Value) -> Scalar:
    if not isinstance(value, Fraction | Sampled):
        raise NoValue
    return value
