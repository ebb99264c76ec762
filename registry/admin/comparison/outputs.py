"""One case's two outputs, side by side."""

from typing import Any

from django.db.models import QuerySet

from registry.admin.shared.outputs import shown_output
from registry.admin.shared.pages import Fragment
from registry.admin.shared.pairs import Pair
from registry.models import Result


class CaseOutputs(Fragment):
    """Of several repeats, it shows the first that did not pass."""

    template = "registry/compare/outputs.html"

    def context(self) -> dict[str, Any]:
        pair = Pair.from_request(self.request)
        before, after = map(_with_evidence, pair.results(self.kwargs["pk"]))
        old, new = (min(side, key=lambda r: r.passed, default=None) for side in (before, after))
        either = new or old
        sides = [
            ("Baseline", old and shown_output(old, new), before),
            ("Candidate", new and shown_output(new, old), after),
        ]
        alone = self.request.GET.get("side") == "baseline"  # as on a run's review page
        return {
            "revision": either and either.run.revision,
            "sides": sides[:1] if alone else sides,
            "alone": alone,
        }


def _with_evidence(results: QuerySet[Result] | list[Result]) -> list[Result]:
    if isinstance(results, list):  # a snapshot's
        return results
    related = results.select_related("answer", "author", "run__revision", "run__checks_result")
    return list(related.order_by("run"))
