"""A batch that was open during an upgrade."""

from evaluation.comparison.differences import is_older
from evaluation.scoring.score import RULESET_VERSION
from registry.models import EvaluationBatch
from registry.queries.comparisons import score_the_same

RULES_CHANGED = "evalreg's scoring changed after this batch was created."


def adopt_ruleset(batch: EvaluationBatch) -> bool:
    """Whether it can go on under today's rules, because its results so far would be the same."""
    if is_older(batch.ruleset_version) and score_the_same(batch.runs.all()):
        EvaluationBatch.objects.filter(pk=batch.pk).update(ruleset_version=RULESET_VERSION)
        batch.ruleset_version = RULESET_VERSION
    return batch.ruleset_version == RULESET_VERSION
