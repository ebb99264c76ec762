"""`pairwise`: a judge compares each answer with the baseline's, so a case needs no check."""

from typing import Annotated

from evaluation.cases.case import NO_CHECKS_DIGESTS
from evaluation.common.digests import short_digest
from evaluation.common.specs import Spec, about, not_blank

UNCHECKED_DIGESTS = {each: short_digest([each, "pairwise"]) for each in NO_CHECKS_DIGESTS}
"""What stands for the checks digest of a case that has none, under a pairwise verdict.

Such a case passes when its answer can be read. Anywhere else it fails, so the two must differ.
"""


class Pairwise(Spec, frozen=True):
    criterion: Annotated[
        str,
        about(
            "What makes one answer better than another.",
            example='"It helps the customer more."',
            rule=not_blank,
        ),
    ]
    margin: Annotated[
        float,
        about(
            "The net loss, as a share of the cases, that must be ruled out for a run to hold.",
            advice="Write 0.25 for 25%.",
            gt=0,
            le=0.9,
        ),
    ] = 0.25
