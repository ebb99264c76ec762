"""Finding cases by their values and tags, with the same results on either database."""

import re

from django.db.models import Q, QuerySet, Value
from django.db.models.functions import StrIndex

from evaluation.cases.searching import fold
from evaluation.common.values import nfc
from registry.models import CaseRevision, EvaluationCase, Text
from registry.models.cases import TAG_SEPARATOR

MOST_TERMS = 10
LONGEST_SEARCH = 1000
# Phones and word processors curl the quotes.
_TERM = re.compile(r'["“„]([^"“”]*)["“”]?|(\S+)')

Cases = QuerySet[EvaluationCase]


def search_cases(cases: Cases, search: str) -> Cases:
    """Those that hold every word and every quoted phrase."""
    terms = [phrase or word for phrase, word in _TERM.findall(search[:LONGEST_SEARCH])]
    for term in list(filter(fold, terms))[:MOST_TERMS]:
        cases = cases.filter(Q(search_text__contains=fold(term)) | _in_long_values(term))
    return cases


def _in_long_values(term: str) -> Q:
    links = CaseRevision.texts.through.objects
    long = EvaluationCase.objects.filter(has_long_value=True).values("revision")
    theirs = Text.objects.filter(pk__in=links.filter(caserevision__in=long).values("text"))
    pattern = r"\s+".join("".join(map(_in_any_case, word)) for word in nfc(term).split())
    found = links.filter(text__in=theirs.filter(content__regex=pattern))
    return Q(has_long_value=True, revision__in=found.values("caserevision"))


def _in_any_case(letter: str) -> str:
    """Spelt out, because which letters PostgreSQL can fold depends on its locale."""
    forms = {form for form in (letter, letter.lower(), letter.upper()) if len(form) == 1}
    return f"[{''.join(sorted(forms))}]" if len(forms) > 1 else re.escape(letter)


def with_tag(cases: Cases, tag: str) -> Cases:
    """Not with LIKE, which on SQLite would take `VIP` for `vip`."""
    place = StrIndex("tag_text", Value(f"{TAG_SEPARATOR}{tag}{TAG_SEPARATOR}"))
    return cases.alias(tag_place=place).filter(tag_place__gt=0)


def tags_of(cases: Cases) -> list[str]:
    lists = cases.exclude(tag_text="").order_by().values_list("tag_text", flat=True).distinct()
    return sorted({tag for each in lists for tag in each.split(TAG_SEPARATOR) if tag}, key=fold)
