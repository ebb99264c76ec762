"""What a pairwise verdict reads of a batch: its answers' digests, and the judge's preferences."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial

from django.db.models import QuerySet

from evaluation.cases.case import Case
from evaluation.checks.judge import Judgement
from evaluation.common.sequences import chunks
from evaluation.comparison.gate import DEFAULT_ALPHA
from evaluation.comparison.pairwise import too_small
from evaluation.comparison.preferences import Paired
from evaluation.comparison.results import Results
from evaluation.experiments.pairwise import Pairwise
from evaluation.scoring.answer import Answer
from evaluation.scoring.pairs import answer_digest
from evaluation.suites.rivals import Pairing
from registry.models import Answer as AnswerRow
from registry.models import EvaluationBatch, JudgeVerdict, Result
from registry.queries.batch_results import approved, baseline_results, gated_results
from registry.queries.engine_runs import judgement_in, judgements_of, own_answer_ids

_SHOWN = ("raw_output", "cut_off", "transcript")


def with_pairs(
    results: Results, chosen: QuerySet[Result], judge_version: str | None = None
) -> Results:
    """Adds the digests of the `chosen` results' answers, and what that judge said of them."""
    paired = defaultdict[int | None, Paired](Paired)
    rows = chosen.filter(run__repeat__lt=results.repeats).values_list(
        "answer", "run", "run__evaluation_case", "run__repeat", *(f"answer__{n}" for n in _SHOWN)
    )
    for page in chunks(rows.iterator()):
        judged = judgements_of({row[0]: (row[1], judge_version) for row in page if judge_version})
        for _, run_id, case_id, repeat, *fields in page:
            digest = answer_digest(Answer.from_dict(dict(zip(_SHOWN, fields, strict=True))))
            paired[case_id] = paired[case_id].with_answer(repeat, digest, judged.get(run_id))
    return replace(results, cases=[replace(c, paired=paired[c.case_id]) for c in results.cases])


@dataclass(frozen=True)
class RowRivals:
    results: Results
    answer_ids: dict[tuple[str, int], int]
    """By the case's name and the repeat."""

    @classmethod
    def of(cls, results: Results, chosen: QuerySet[Result]) -> "RowRivals":
        rows = chosen.values_list("run__revision__name", "run__repeat", "answer").iterator()
        return cls(with_pairs(results, chosen), {(name, repeat): pk for name, repeat, pk in rows})

    def answer(self, case_name: str, repeat: int) -> Answer | None:
        pk = self.answer_ids.get((case_name, repeat))
        return AnswerRow.objects.get(pk=pk).value if pk else None


def size_warnings(batch: EvaluationBatch) -> list[str]:
    if not batch.pairwise:
        return []
    alpha = (batch.baseline and batch.baseline.alpha) or DEFAULT_ALPHA
    return too_small(Pairwise.from_fields(batch.pairwise), batch.total_runs // batch.repeats, alpha)


def _cases_named(batch: EvaluationBatch, names: Collection[str]) -> Iterator[Case]:
    listed = batch.cases.filter(revision__name__in=names).select_related("revision")
    return (each.revision.definition for each in listed)


def _judged_in(batch: EvaluationBatch, keys: Collection[str]) -> dict[str, Judgement]:
    """The latest judgement of each of these questions, along with any of the batch's answers."""
    stored = JudgeVerdict.objects.filter(
        answer__in=own_answer_ids(batch), judge_version=batch.judge_version, question_key__in=keys
    )
    return {
        row.question_key: judgement_in(row) for row in stored.exclude(winner=None).order_by("pk")
    }


def pairing_of(batch: EvaluationBatch) -> Pairing | None:
    """What has the judge compare the batch's answers with its baseline's, if it asks for that."""
    if not (batch.pairwise and batch.baseline):
        return None
    rivals = RowRivals.of(baseline_results(batch.baseline), approved(batch.baseline))
    own = partial(_cases_named, batch), partial(_judged_in, batch)
    return Pairing(rivals, gated_results(batch), *own)
