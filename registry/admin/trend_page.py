"""One figure of one branch over time, as a plot and as a table."""

from collections.abc import Iterable
from typing import Any

from django.db.models import QuerySet
from django.http import Http404

from evaluation.experiments.thresholds import COST, JUDGE_COST, PASS_RATE
from registry.admin.shared.pages import Page
from registry.admin.shared.plots import SHAPES
from registry.admin.shared.trends import KINDS, OF_GROUP, OF_RUN, Entry, trend_plot
from registry.models import BatchFigure, Workflow
from registry.queries.branches import branch_of, other_branches
from registry.queries.trends import Experiments, trends

POINTS_SHOWN = 50
CHOICES_SHOWN = 200
_TONES = {"good": "Holds", "bad": "Regressed", "warn": "No verdict", "plain": "Not gated"}


class TrendPage(Page):
    template = "registry/workflow/trend.html"
    title = "Trend"
    section = "overview"
    rows = Workflow.objects.all()

    def context(self) -> dict[str, Any]:
        workflow, figure = self.row, self._asked("figure") or PASS_RATE
        kind, _, name = figure.partition(":")
        if kind not in (OF_GROUP if name else OF_RUN):
            raise Http404(f"There is no figure {figure}. Try passRate, metric:NAME or tag:NAME.")
        branch, lineage = branch_of(workflow, self._asked("branch")), Experiments([workflow])
        newest_first = lineage.ended(branch)[workflow.pk][::-1]
        page = self.paged(newest_first, POINTS_SHOWN)
        # The earlier page shows what had changed at this one's first point.
        with_earlier = newest_first[(page.number - 1) * POINTS_SHOWN :][: 2 * POINTS_SHOWN]
        (points,) = trends([with_earlier[::-1]], lineage, kind, name)
        entries = [Entry.of(point, KINDS[kind]) for point in points[-len(page) :]]
        others = [*other_branches([workflow])[workflow.pk][:CHOICES_SHOWN], branch]
        return {
            "workflow": workflow,
            "branch": branch or "",
            "branches": {"": "The main branch"} | {each: each for each in others if each},
            "figure": figure,
            "figure_title": _title(kind, name),
            "column": KINDS[kind].title.removesuffix(" of").partition(" of the ")[0],
            "is_money": kind in (COST, JUDGE_COST),
            "page": page,
            "entries": entries,
            "plot": trend_plot(entries, KINDS[kind], tall=True),
            "legend": [(tone, SHAPES[tone], said) for tone, said in _TONES.items()],
            **self._choices(with_earlier, {figure: _title(kind, name)}),
        }

    def _choices(self, batch_ids: list[int], chosen: dict[str, str]) -> dict[str, Any]:
        """Offers the figures of the latest batch that has any. Those past a limit can be found."""
        known = BatchFigure.objects.filter(batch__in=batch_ids).order_by("-batch")
        latest = next(iter(known.values_list("batch", flat=True)[:1]), 0)
        of_groups = BatchFigure.objects.filter(batch=latest).exclude(name="")
        offered, find = _offered(of_groups), self._asked("find").strip()
        matches = _offered(of_groups.filter(name__icontains=find)) if find else {}
        return {
            "choices": _titles((kind, "") for kind in OF_RUN) | offered | chosen,
            "has_more": len(matches if find else offered) == CHOICES_SHOWN,
            "find": find,
            "matches": matches,
        }

    def _asked(self, parameter: str) -> str:
        return self.request.GET.get(parameter, "")


def _offered(figures: QuerySet[BatchFigure]) -> dict[str, str]:
    some = figures.order_by("kind", "name").values_list("kind", "name")[:CHOICES_SHOWN]
    return _titles(sorted(some, key=lambda figure: [*OF_GROUP].index(figure[0])))


def _titles(figures: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The figures' titles, by their names in an address."""
    return {f"{kind}:{name}" if name else kind: _title(kind, name) for kind, name in figures}


def _title(kind: str, name: str) -> str:
    return f"{KINDS[kind].title} {name}".strip()
