"""The cases of a batch or a workflow, and finding cases by their values and tags."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from django.db.models import F, Q, QuerySet, TextField, Value
from django.db.models.functions import Replace, Right, StrIndex

from evaluation.cases.case import name_key
from evaluation.common.values import nfc
from evaluation.experiments.settings import checks_under_models
from registry.models import (
    CaseRevision,
    EvaluationBatch,
    EvaluationCase,
    ExperimentRow,
    Text,
    Workflow,
)
from registry.models.cases import TAG_SEPARATOR, fold
from registry.queries.searching import DIGEST_AT_END, may_hit_a_digest

MOST_TERMS = 10
LONGEST_SEARCH = 1000
# Phones and word processors curl the quotes.
_TERM = re.compile(r'["“„]([^"“”]*)["“”]?|(\S+)')
Cases = QuerySet[EvaluationCase]


class ListedCase(NamedTuple):
    """A revision as a batch lists it, without its content."""

    revision_id: int
    case_id: int
    name: str
    input_digest: str
    checks_digest: str
    needs_judge: bool
    needs_user: bool
    needs_code: bool
    groups: dict[str, Any] | None

    def entry(self, experiment: ExperimentRow) -> tuple[str, str, str]:
        """The case's name and digests in an experiment, whose judge counts among its checks."""
        pairwise = isinstance(experiment, EvaluationBatch) and bool(experiment.pairwise)
        user = experiment.user_version if self.needs_user else ""
        checks = checks_under_models(self, experiment.judge_version, user, pairwise=pairwise)
        return self.name, self.input_digest, checks


def listed_cases(rows: QuerySet[Any]) -> list[ListedCase]:
    return list(iter_listed_cases(rows))


def iter_listed_cases(rows: QuerySet[Any]) -> Iterator[ListedCase]:
    """The revisions that cases, or a batch's entries, point at, oldest row first."""
    columns = [f"revision__{name}" for name in ("id", *ListedCase._fields[1:])]
    return map(ListedCase._make, rows.order_by("pk").values_list(*columns).iterator())


def listed_case(revision: CaseRevision) -> ListedCase:
    return ListedCase(revision.pk, *(getattr(revision, name) for name in ListedCase._fields[1:]))


def stored_inputs(workflow: Workflow, digests: Mapping[str, str]) -> dict[str, Any]:
    """The inputs that revisions hold for these cases' names and input digests, by digest."""
    cases = workflow.cases.filter(name_key__in=[name_key(name) for name in digests])
    revisions = CaseRevision.objects.filter(case__in=cases, input_digest__in=digests.values())
    ids = dict(revisions.values_list("input_digest", "pk"))
    found = list(CaseRevision.objects.filter(pk__in=ids.values()))
    return {revision.input_digest: revision.content["inputPayload"] for revision in found}


def search_cases(cases: Cases, search: str) -> Cases:
    """Keeps the cases that hold every word and every quoted phrase."""
    terms = [phrase or word for phrase, word in _TERM.findall(search[:LONGEST_SEARCH])]
    name: Any = F("name_key")  # the stubs allow only a constant
    cases = cases.alias(beside_name=Replace("search_text", name, output_field=TextField()))
    for term in list(filter(fold, terms))[:MOST_TERMS]:
        cases = cases.filter(_in_copied_values(fold(term)) | _in_long_values(term))
    return cases


def _in_copied_values(term: str) -> Q:
    """A generated name adds only its digest to the words of the input."""
    matches = Q(search_text__contains=term)
    if may_hit_a_digest(term):
        of_input = Q(name_key__contains=Right("revision__input_digest", 8))
        matches &= Q(beside_name__contains=term) | ~(of_input | Q(name_key__regex=DIGEST_AT_END))
    return matches


def _in_long_values(term: str) -> Q:
    links = CaseRevision.texts.through.objects
    long = EvaluationCase.objects.filter(has_long_value=True).values("revision")
    theirs = Text.objects.filter(pk__in=links.filter(caserevision__in=long).values("text"))
    pattern = r"\s+".join("".join(map(_in_any_case, word)) for word in nfc(term).split())
    found = links.filter(text__in=theirs.filter(content__regex=pattern))
    return Q(has_long_value=True, revision__in=found.values("caserevision"))


def _in_any_case(letter: str) -> str:
    """Spells out the letter's forms, because PostgreSQL's folding depends on its locale."""
    forms = {form for form in (letter, letter.lower(), letter.upper()) if len(form) == 1}
    return f"[{''.join(sorted(forms))}]" if len(forms) > 1 else re.escape(letter)


def with_tag(cases: Cases, tag: str) -> Cases:
    """Keeps the cases with this tag. LIKE would take `VIP` for `vip` on SQLite."""
    place = StrIndex("tag_text", Value(f"{TAG_SEPARATOR}{tag}{TAG_SEPARATOR}"))
    return cases.alias(tag_place=place).filter(tag_place__gt=0)


def tags_of(cases: Cases) -> list[str]:
    lists = cases.exclude(tag_text="").order_by().values_list("tag_text", flat=True).distinct()
    return sorted({tag for each in lists for tag in each.split(TAG_SEPARATOR) if tag}, key=fold)
