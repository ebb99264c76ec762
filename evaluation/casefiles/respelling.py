"""What a spreadsheet rewrites in a file that is only opened and saved, such as 007 into 7."""

import re
from decimal import Decimal
from typing import Any

from evaluation.casefiles.columns import PREFIXES
from evaluation.cases.case import Case
from evaluation.common.jsontext import dumps
from evaluation.common.values import as_text, is_number

_NUMBER = re.compile(
    r"\s*(?P<sign>[-+]?)(?P<before>[$€£]?)"
    r"(?P<digits>(?:\d{1,3}(?:,\d{3})+|\d{1,40})(?:\.\d{1,40})?(?:[eE][-+]?\d{1,3})?)"
    r"(?P<after>%?)\s*"
)
_SHORTEST = re.compile(r"-?(0|[1-9]\d*)(\.\d*[1-9])?")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAY = rf"(?:\d\d?|(?:{'|'.join(_MONTHS)})[a-z]{{0,6}})"
_DATE = re.compile(rf"(?:(\d{{4}})-)?({_DAY})[-/. ]({_DAY})(?:,?[-/. ](\d\d|\d{{4}}))?", re.I)
_SAVED_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+|\d\d?-[A-Z][a-z]{2}(-\d\d)?")
_TIME = re.compile(r"0?(\d\d?:\d\d)(:00)?( AM)?")
# A spreadsheet shows this many characters of a number, and keeps this many digits.
_WIDTH, _DIGITS = 11, 15


def as_exported(case: Case, exported: Case, stored: Case) -> Case:
    """Puts back each value that a spreadsheet may have respelt, unless `stored` has it so too.

    With none, it returns `case` itself.
    """
    fields, old, now = case.as_fields(), exported.as_fields(), stored.as_fields()
    changed = False
    for field in fields.keys() & old.keys():
        if field in (*PREFIXES, "scoringRules"):
            cells = {
                key: old[field][key]
                for key, value in fields[field].items()
                if _is_respelt(old[field].get(key), value)
                and dumps(now.get(field, {}).get(key)) != dumps(value)
            }
            fields[field], changed = fields[field] | cells, changed or bool(cells)
        elif _is_respelt(old[field], fields[field]) and now.get(field) != fields[field]:
            fields[field], changed = old[field], True
    return Case.stored(fields["name"], fields, case.files) if changed else case


def _is_respelt(old: Any, new: Any) -> bool:
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new) == 1:
        return _is_respelt(old[0], new[0])
    if not (type(old) is type(new) is str or (is_number(old) and is_number(new))):
        return False
    old, new = as_text(old), as_text(new)
    if old == new:
        return False
    if _SAVED_DATE.fullmatch(new):
        return _is_same_date(old, new)
    if bracketed := re.fullmatch(r"\(([\d.]+)\)", old):
        return new == f"-{bracketed[1]}"
    if time := _TIME.fullmatch(old):
        return (other := _TIME.fullmatch(new)) is not None and other[1] == time[1]
    return new == old.upper() if new in ("TRUE", "FALSE") else _is_same_number(old, new)


def _is_same_date(old: str, new: str) -> bool:
    """A spreadsheet also makes a date of `1/2` and of `March 3`, in the current year."""
    first, second = _DATE.fullmatch(old), _DATE.fullmatch(new)
    if not (first and second) or _NUMBER.fullmatch(old):
        return False
    was, now = (
        [int(p) if p.isdigit() else _MONTHS.index(p[:3].lower()) + 1 for p in date.group(2, 3)]
        for date in (first, second)
    )
    year, new_year = ((date[1] or date[4] or "")[-2:] for date in (first, second))
    # Between two dates of one form, swapping the day and the month is an edit.
    is_one_form = (first[1] and second[1]) or (first[4] and second[4] and old[0].isdigit())
    return year in ("", new_year) and (was == now or (not is_one_form and was == now[::-1]))


def _is_same_number(old: str, new: str) -> bool:
    first, second = _NUMBER.fullmatch(old), _NUMBER.fullmatch(new)
    if not (first and second) or first.group("before", "after") != second.group("before", "after"):
        return False
    was, now = (Decimal(m["sign"] + m["digits"].replace(",", "")) for m in (first, second))
    if "E" in new:
        return Decimal(f"{was:.{len(now.as_tuple().digits) - 1}e}") == now
    if first["before"] or first["after"]:
        return was == now
    # Nobody but a person adds zeros, so 7 changed to 007 is an edit.
    rounded = [was, Decimal(f"{was:.{_DIGITS - 1}e}")]
    if len(old) > _WIDTH and len(new) >= _WIDTH - 1:
        rounded.append(Decimal(f"{was:.{len(new.partition('.')[2])}f}"))
    return _SHORTEST.fullmatch(new) is not None and now in rounded
