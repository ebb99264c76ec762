"""An edited export: the checks and the renamed inputs that follow from its edits."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from evaluation.casefiles.expected_answers import (
    LABEL,
    answer_of,
    check_for,
    fitted,
    kind_of,
    of_kind,
    suits,
)
from evaluation.cases.case import Case
from evaluation.checks import check_list_faults
from evaluation.common.errors import InvalidInput
from evaluation.common.jsontext import dumps

Fields = dict[str, Any]
_CRITICAL_FIELDS = "criticalExpectedFields"


def mended(fields: Fields, blank: Collection[str], *, may_name_code: bool) -> Fields:
    """Fits the checks of a row that is not valid to its cells. `blank` names its empty columns.

    A cleared cell takes with it what reads that cell, and an answer that its check cannot read gets
    a check that can.
    """
    fields, reference = dict(fields), fields.get("reference") or {}
    rules, checks = fields.get("scoringRules"), fields.get("checks")
    if isinstance(rules, dict) and isinstance(critical := rules.get(_CRITICAL_FIELDS), list):
        left = [key for key in critical if f"expected.{key}" not in blank]
        fields["scoringRules"] = rules | {_CRITICAL_FIELDS: left}
    if isinstance(checks, list) and isinstance(reference, dict):
        fields["checks"] = []
        cleared = {*blank, *(f"reference.{key}" for key in reference if reference[key] == "")}
        for spec in checks:
            faults = check_list_faults([spec], fields, may_name_code=may_name_code)
            if not (faults and isinstance(spec, dict)):
                fields["checks"].append(spec)
            elif not any(_reads(spec, column) for column in cleared):
                fields["checks"].append(fitted(spec, reference.get("answer", "")))
    return fields


def like_neighbours(case: Case, old: Case | None, neighbours: Sequence[Case]) -> Case:
    """Gives each new reference the checks of the rows around it. `old` is None for a new row."""
    checks = list(case.custom_checks or ())
    if old is None:
        checks = [_fitted_copy(spec, case, neighbours) for spec in checks]
    for key in new_references(case, old):
        if not any(_reads(spec, f"reference.{key}") for spec in checks):
            peers = [
                each for each in neighbours if each.custom_checks and key in (each.reference or ())
            ]
            checks += _usual_checks(case, f"reference.{key}", peers)
    if checks != (case.custom_checks or []):
        with suppress(InvalidInput):
            return Case.from_fields(case.as_fields() | {"checks": checks}, may_name_code=True)
    return case


def new_references(case: Case, old: Case | None) -> list[str]:
    return [key for key in case.reference or () if not (old and key in (old.reference or ()))]


def _fitted_copy(spec: Fields, case: Case, neighbours: Sequence[Case]) -> Fields:
    """A copied row has the check of another answer, unless its neighbours show it to be meant."""
    suited = [suits(spec, answer_of(n)) for n in neighbours if spec in (n.custom_checks or ())]
    is_meant = suited.count(False) > max(suited.count(True), 1)
    return spec if is_meant else fitted(spec, answer_of(case))


def _usual_checks(case: Case, column: str, peers: Sequence[Case]) -> list[Fields]:
    specs = [spec for peer in peers for spec in peer.custom_checks or () if _reads(spec, column)]
    counts, by_text = Counter(map(dumps, specs)), {dumps(spec): spec for spec in specs}
    ranked = [(by_text[text], count) for text, count in counts.most_common()]
    usual = [spec for spec, count in ranked if 2 * count > len(peers) and not kind_of(spec)]
    of_answers = [(spec, count) for spec, count in ranked if kind_of(spec)]
    if 2 * sum(count for _, count in of_answers) > len(peers):
        spec, answer = of_answers[0][0], answer_of(case)
        is_for_all = len(of_answers) == 1 or kind_of(spec) == LABEL
        usual.append(fitted(spec, answer) if is_for_all else of_kind(spec, check_for(answer)))
    return usual


def _reads(spec: Mapping[str, Any], column: str) -> bool:
    shown = spec.get("show")
    paths = [spec.get("valueFrom"), *(shown if isinstance(shown, list) else ())]
    return any(f"{path}.".startswith((f"{column}.", f"{column}[")) for path in paths)


def renamed_inputs(pairs: Sequence[tuple[Case, Case]], columns: Collection[Any]) -> dict[str, str]:
    """Maps each input with no column to the new one that has its value in most of these cases.

    Each pair is a case as it was, and as the file has it.
    """
    lacks, moves = Counter[str](), Counter[tuple[str, str]]()
    for old, new in pairs:
        before, after = old.input_payload, new.input_payload
        for key in (key for key in before if ("inputPayload", key) not in columns):
            lacks[key] += 1
            added = (name for name in after if name not in before)
            moves.update((key, name) for name in added if after[name] == before[key])
    renames: dict[str, str] = {}
    for (key, name), count in moves.most_common():
        if 2 * count >= lacks[key] and name not in renames.values():
            renames.setdefault(key, name)
    return renames


def with_inputs_renamed(case: Case, renames: Mapping[str, str]) -> Case:
    payload = case.input_payload
    if not (free := {old: new for old, new in renames.items() if new not in payload}):
        return case
    return case.replace(input_payload={free.get(key, key): payload[key] for key in payload})
