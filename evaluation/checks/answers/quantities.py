"""The values of mathematics, their arithmetic, and when two of them are the same.

Fractions are exact. Everything else is worked out by mpmath, with each variable set to the same
few numbers every time. Sizes are checked before each step, so no step needs a time limit.
"""

import math
import operator
import random
import threading
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

_DIGITS = 60
_AGREEMENT = Fraction(1, 10**45)
_MOST_BITS = 20_000
_LARGEST_ARGUMENT = 5000
_LARGEST_FACTORIAL = 1000
# Small, large and negative, so that |x| differs from x, and x^100 + 1 from x^100.
_SAMPLE_SCALES = (0.5, 1.5, 7, -0.5, -1.5, -7)
_UNORDERED = (",", "{}", "=", "!=", "cup")
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_mpmath_lock = threading.Lock()  # mpmath changes its precision and its caches while it works.


class NoValue(Exception):
    """The text is no mathematics that we know, or its value is undefined or too large."""


class Sampled(NamedTuple):
    """An irrational number or an expression in variables, as its value at each sample."""

    samples: tuple[Any, ...]


class Group(NamedTuple):
    """A list, pair, interval, set or relation. `joint` says which, as "," or "[)" or "<"."""

    joint: str
    items: tuple["Value", ...]


Scalar = Fraction | Sampled
Value = Fraction | Sampled | Group | str
"""A string equals only itself."""


def same(first: Value, second: Value, tolerance: Fraction = Fraction(0)) -> bool:
    if isinstance(first, Fraction) and isinstance(second, Fraction):
        return abs(first - second) <= tolerance
    if isinstance(first, Group) and isinstance(second, Group):
        return _same_group(first, second, tolerance)
    if isinstance(first, Group | str) or isinstance(second, Group | str):
        return first == second
    with _mpmath_lock:
        allowed, share = _samples(tolerance)[0], _samples(_AGREEMENT)[0]
        pairs = zip(_samples(first), _samples(second), strict=True)
        return all(abs(a - b) <= allowed + share * abs(a) for a, b in pairs)


def combined(sign: str, left: Scalar, right: Scalar) -> Scalar:
    """The sum, difference, product or quotient."""
    if not (isinstance(left, Fraction) and isinstance(right, Fraction)):
        return _at_each_sample(_OPERATORS[sign], left, right)
    if (sign == "/" and not right) or _bits(left) + _bits(right) > _MOST_BITS:
        raise NoValue
    return _OPERATORS[sign](left, right)


def power(base: Scalar, exponent: Scalar) -> Scalar:
    if isinstance(base, Fraction) and isinstance(exponent, Fraction) and exponent.denominator == 1:
        if _bits(base) * abs(exponent) > _MOST_BITS or (not base and exponent <= 0):
            raise NoValue
        return base**exponent.numerator
    return _at_each_sample(lambda a, b: a ** _modest(b), base, exponent)


def factorial(number: Scalar) -> Scalar:
    if isinstance(number, Fraction) and number.denominator == 1:
        if not 0 <= number <= _LARGEST_FACTORIAL:
            raise NoValue
        return Fraction(math.factorial(number.numerator))
    return applied("factorial", number)


def applied(function: str, argument: Scalar) -> Scalar:
    """`function` is the name of one of mpmath's, and never comes straight from a text."""

    def apply(number: Any) -> Any:
        is_slow_when_large = function not in ("ln", "fabs")
        return getattr(_mpmath(), function)(_modest(number) if is_slow_when_large else number)

    return _at_each_sample(apply, argument)


def named(name: str) -> Scalar:
    """The constant pi, e or i, or else a variable."""
    with _mpmath_lock:
        mpmath = _mpmath()
        if constant := {"pi": mpmath.pi, "e": mpmath.e, "i": mpmath.j}.get(name):
            return Sampled((+constant,) * len(_SAMPLE_SCALES))
        seeded = random.Random(name)
        return Sampled(tuple(mpmath.mpf(s * (0.2 + 1.6 * seeded.random())) for s in _SAMPLE_SCALES))


def _same_group(first: Group, second: Group, tolerance: Fraction) -> bool:
    if first.joint != second.joint or len(first.items) != len(second.items):
        return False
    if first.joint not in _UNORDERED:
        return all(same(a, b, tolerance) for a, b in zip(first.items, second.items, strict=True))
    left = list(second.items)
    for item in first.items:
        partner = next((at for at, other in enumerate(left) if same(item, other, tolerance)), None)
        if partner is None:
            return False
        del left[partner]
    return True


@cache
def _mpmath() -> Any:
    import mpmath

    context = mpmath.MPContext()
    context.dps = _DIGITS
    return context


def _samples(number: Scalar) -> tuple[Any, ...]:
    if isinstance(number, Sampled):
        return number.samples
    return (_mpmath().mpf(number.numerator) / number.denominator,) * len(_SAMPLE_SCALES)


def _at_each_sample(function: Callable[..., Any], *arguments: Scalar) -> Sampled:
    with _mpmath_lock:
        try:
            samples = tuple(map(function, *map(_samples, arguments)))
        except (ArithmeticError, ValueError):
            raise NoValue from None
        parts = [part for sample in samples for part in (sample.real, sample.imag) if part]
        if not all(abs(_mpmath().mag(part)) <= _MOST_BITS for part in parts):
            raise NoValue
    return Sampled(samples)


def _modest(number: Any) -> Any:
    if abs(number) > _LARGEST_ARGUMENT:
        raise NoValue
    return number


def _bits(number: Fraction) -> int:
    return max(number.numerator.bit_length(), number.denominator.bit_length())
