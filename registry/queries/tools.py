"""The tools that a workflow is known to have."""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import islice

from django.db.models import F, Q

from evaluation.cases.case import Case
from evaluation.cases.tools import plain_tool
from evaluation.checks import ToolCalls
from evaluation.common.errors import suggest
from evaluation.common.text import clip
from evaluation.experiments.soundness import unknown_tools, watched_tools
from evaluation.scoring.transcript import read_turn
from providers import APPLICATIONS
from providers.wire import read_request
from registry.models import MANUAL, Answer, EvaluationRun, Workflow

# The case form asks on every view, so only some answers of the last batches are read.
BATCHES_READ = 5
ANSWERS_READ = 200
REQUESTS_READ = 20
CASES_READ = 1000
STRAYS_SHOWN = 5
_ADVICE = (
    "A check that forbids a misspelt tool cannot fail, so correct the name or add it to the "
    "workflow's other tools."
)


def known_tools(workflow: Workflow) -> list[str]:
    """Those of its prompts, those that its applications listed or called, and its other tools."""
    lists = workflow.prompt_versions.filter(tools__isnull=False).values_list("tools", flat=True)
    offered = (plain_tool(tool)["name"] for tools in lists.distinct() for tool in tools or ())
    return sorted({*offered, *_seen(workflow), *(workflow.other_tools or ())} - {""})


class Strays:
    """Gathers the unknown tools that checks watch for, since such a check may never fail."""

    def __init__(self, workflow: Workflow, cases: Iterable[Case] = ()) -> None:
        self._known = cache(partial(known_tools, workflow))
        self._cases: dict[str, str] = {}
        for case in cases:
            self.add(case)

    def add(self, case: Case) -> bool:
        watched = watched_tools(case)
        names = [name for name in watched if name in unknown_tools(case, self._known())]
        self._cases |= dict.fromkeys(names, case.name)
        return bool(names)

    def sentences(self) -> list[str]:
        said = [
            f"The case '{case}' names '{clip(name)}', which is not a known tool."
            + suggest(name, self._known())
            for name, case in islice(self._cases.items(), STRAYS_SHOWN)
        ]
        return [*said, _ADVICE] if said else []


def stray_tools(workflow: Workflow) -> list[str]:
    """Warns of the latest cases that check calls, which may be older than any known tool."""
    cases = workflow.cases.filter(enabled=True, revision__content__icontains=ToolCalls.type)
    latest = cases.select_related("revision").order_by("-pk")[:CASES_READ]
    return Strays(workflow, (case.current.definition for case in latest.iterator())).sentences()


def _seen(workflow: Workflow) -> Iterator[str]:
    """A model's calls do not count, since it may make up a tool."""
    elsewhere = (*APPLICATIONS, MANUAL)
    batches = workflow.evaluationbatch_set.filter(parent=None, provider__in=elsewhere).order_by(
        "-pk"
    )
    runs = EvaluationRun.objects.all()
    groups = [runs.filter(batch=batches.values("pk")[n : n + 1]) for n in range(BATCHES_READ)]
    # Adding 0 makes the database use the index on batch, not the far larger one on workflow.
    single = runs.alias(owner=F("workflow") + 0).filter(owner=workflow.pk, batch=None)
    first, *others = (
        runs.filter(pk__in=group.order_by("-pk").values("pk")[:ANSWERS_READ]).values("answer")
        for group in (*groups, single.filter(provider__in=elsewhere))
    )
    answers = Answer.objects.filter(pk__in=first.union(*others)).order_by("-pk")
    marked, observed = answers.annotate(has_calls=Q(model_calls__isnull=False)), []
    for pk, turns, has_calls in marked.values_list("pk", "transcript", "has_calls"):
        yield from (call.name for turn in turns or () for call in read_turn(turn).calls)
        observed += [pk] if has_calls else []
    for answer in Answer.objects.filter(pk__in=observed[:REQUESTS_READ]):
        for call in answer.calls:
            yield from (tool["name"] for tool in read_request(call.dialect, call.request).tools)
