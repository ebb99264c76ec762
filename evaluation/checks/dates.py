"""The `date` check. A date is read only from its own text, and never completed from the clock."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import cache, lru_cache
from typing import Annotated, Any, NamedTuple
from unicodedata import normalize

from evaluation.checks.base import ParsedAnswer, Unfit
from evaluation.checks.custom import CustomCheck, ReferringSpec
from evaluation.checks.limits import Undecided
from evaluation.common.specs import about
from evaluation.common.text import clip
from evaluation.common.values import canonical, nfkc

ORDERS = ("DMY", "MDY", "YMD")
# A name that two of these share is read in the first. No two give one name to different months.
_LANGUAGES = (
    *("en", "de", "fr", "es", "it", "pt", "nl", "sv", "da", "nb", "fi", "pl", "cs", "ro", "hu"),
    *("tr", "el", "ru", "uk", "id"),
)
_LONGEST = 80
_TIME = re.compile(
    r"(?:(?<=\d)T|,? (?:at )?)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]\.?m\.?)? ?"
    r"(?:(?-i:[A-Z]{1,4}))?(?:[+-]\d\d(?::?\d\d)?)?$",
    re.IGNORECASE,
)
_IN_NUMBERS = re.compile(
    r"(\d{1,4}) ?[-/. \u5e74\ub144] ?(\d\d?) ?[-/. \u6708\uc6d4] ?(\d{1,4})[\u65e5\uc77c]?"
)
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)")
_NUMBER = re.compile(r"\d+")
_WORD = re.compile(r"[^\W\d_]+")
_ACCENT = re.compile(r"[\u0300-\u036f]")
_IN_WORDS = re.compile(r"[\w .,/'-]+")
# The library also skips words that change the meaning, such as "after" and "about".
_JOINERS = {
    "the",
    "of",
    "on",
    "st",
    "nd",
    "rd",
    "th",
    "le",
    "er",
    "de",
    "del",
    "den",
    "d",
    "r",
    "roku",
}
_JOINERS |= {
    "\u0433",
    "\u0433\u043e\u0434\u0430",
    "\u0440",
    "\u0440\u043e\u043a\u0443",
}  # "year" in Russian and Ukrainian
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_NO_DATE = "it is not one whole date, with a day, a month and a year of four digits"


class Reading(NamedTuple):
    text: str
    dates: frozenset[date]
    """Two if the day and the month could change places."""

    def doubt(self) -> str:
        either = " or ".join(map(str, sorted(self.dates)))
        return f"'{self.text}' may be {either}. Give the check an order: DMY or MDY."


@lru_cache(maxsize=4096)
def read_date(written: str, order: str | None) -> Reading:
    """Raises Unfit unless the whole text is a date. A time of day after it is left out."""
    dates = set()
    if len(written) <= _LONGEST:
        text = _TIME.sub("", " ".join(nfkc(written).split()).strip("\"'*.")).strip()
        for year, month, day in _parts(text, order):
            with suppress(ValueError):
                if _has_only_its_names(text, found := date(year, month, day)):
                    dates.add(found)
    if not dates:
        in_order = f" in the order {order}" if order else ""
        raise Unfit(f"{_NO_DATE}{in_order}: {clip(written)}", clip(written))
    return Reading(written, frozenset(dates))


def _parts(text: str, order: str | None) -> Iterator[tuple[int, int, int]]:
    """Libraries swap the numbers of a date until it is valid, so only names are left to one."""
    if found := _IN_NUMBERS.fullmatch(text) or _COMPACT.fullmatch(text):
        first, second, third = map(int, found.groups())
        if len(found[1]) == 4:
            yield first, second, third
        elif len(found[3]) == 4:
            if order in (None, "DMY"):
                yield third, second, first
            if order in (None, "MDY"):
                yield third, first, second
        return
    numbers = sorted(_NUMBER.findall(text), key=len)
    if [*map(len, numbers)] in ([1, 4], [2, 4]) and _IN_WORDS.fullmatch(text):
        # With its numbers fixed, a spelling is looked up once for each month.
        month = _month_in(_NUMBER.sub(lambda n: "2001" if len(n[0]) == 4 else "21", text))
        yield int(numbers[1]), month, int(numbers[0])


def _has_only_its_names(text: str, day: date) -> bool:
    """Whether each word is the day's month or its weekday, or only joins them."""
    return all(
        word in _JOINERS or word in _names(_MONTHS[day.month - 1], _WEEKDAYS[day.weekday()])
        for word in (() if _IN_NUMBERS.fullmatch(text) else _words(text))
    )


@cache
def _names(*english: str) -> set[str]:
    from dateparser.languages.loader import default_loader

    known = (default_loader.get_locale(language).info for language in _LANGUAGES)
    return {word for info in known for name in english for word in _words(" ".join(info[name]))}


def _words(text: str) -> list[str]:
    """People leave accents out."""
    return _WORD.findall(_ACCENT.sub("", normalize("NFD", text.lower())))


@lru_cache(maxsize=4096)
def _month_in(text: str) -> int:
    """The month that the words name, or 0."""
    found = _parser().get_date_data(text).date_obj
    return found.month if found and (found.year, found.day) == (2001, 21) else 0


@cache
def _parser() -> Any:
    from dateparser.date import DateDataParser

    settings = {"PARSERS": ["absolute-time"], "STRICT_PARSING": True}
    return DateDataParser(
        list(_LANGUAGES), try_previous_locales=False, use_given_order=True, settings=settings
    )


class Date(CustomCheck):
    type = "date"
    kinds = ("string",)

    class Spec(ReferringSpec, frozen=True):
        """The subject is the same day as the value, however either is spelt."""

        value: Annotated[str, about("The right date.", advice="Put it in quotes.")] = ""
        order: Annotated[
            str | None, about("How to read a date such as `03/04/2026`.", choices=ORDERS)
        ] = None

        def value_faults(self) -> Iterator[str]:
            try:
                if len((reading := read_date(self.value, self.order)).dates) > 1:
                    yield reading.doubt()
            except Unfit as cause:
                yield f"Write a date such as 2026-04-03, since {cause}"

    def prepare(self) -> None:
        (self.day,) = read_date(self.value, self.spec.order).dates
        self.value = self.day.isoformat()

    def claim(self) -> str:
        return f"be the date {self.value}"

    def meaning(self) -> str:
        return canonical([self.value, self.spec.order])

    def subject(self, answer: ParsedAnswer) -> Reading:
        return read_date(super().subject(answer), self.spec.order)

    def shown(self, subject: Reading) -> str:
        return subject.text

    def holds(self, subject: Reading, answer: ParsedAnswer) -> tuple[bool, str | None]:
        if self.day in subject.dates and len(subject.dates) > 1:
            raise Undecided(subject.doubt())
        read_as = " or ".join(map(str, sorted(subject.dates)))
        return self.day in subject.dates, f"It is {read_as}."
