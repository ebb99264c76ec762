"""The tools that a workflow is known to have."""

from collections.abc import Iterator

from django.db.models import Q

from evaluation.cases.tools import plain_tool
from evaluation.common.errors import suggest
from evaluation.common.text import clip
from evaluation.experiments.soundness import unknown_tools
from evaluation.scoring.transcript import read_turn
from providers import APPLICATIONS
from providers.wire import read_request
from registry.models import MANUAL, Answer, EvaluationRun, Workflow

# The case form asks on every view, so only some answers of the last batches are read.
BATCHES_READ = 5
ANSWERS_READ = 200
REQUESTS_READ = 20
CASES_READ = 1000


def known_tools(workflow: Workflow) -> list[str]:
    """Those of its prompts, those that its applications listed or called, and its other tools."""
    lists = workflow.prompt_versions.filter(tools__isnull=False).values_list("tools", flat=True)
    offered = (plain_tool(tool)["name"] for tools in lists.distinct() for tool in tools or ())
    return sorted({*offered, *_seen(workflow), *(workflow.other_tools or ())} - {""})


def stray_tools(workflow: Workflow) -> list[str]:
    """Names each unknown tool of the latest cases, which may be older than any known tool."""
    known, strays = known_tools(workflow), dict[str, str]()
    cases = workflow.cases.filter(enabled=True).select_related("revision").order_by("-pk")
    for case in cases[:CASES_READ].iterator():
        strays |= dict.fromkeys(unknown_tools(case.current.definition, known), case.name)
    return [
        f"The case '{case}' names '{clip(name)}', which is not a known tool.{suggest(name, known)}"
        for name, case in strays.items()
    ]


def _seen(workflow: Workflow) -> Iterator[str]:
    """A model's calls do not count, since it may make up a tool."""
    elsewhere = {"workflow": workflow, "provider__in": (*APPLICATIONS, MANUAL)}
    batches = workflow.evaluationbatch_set.filter(parent=None, **elsewhere).order_by("-pk")
    runs = EvaluationRun.objects.all()
    groups = [runs.filter(batch=batches.values("pk")[n : n + 1]) for n in range(BATCHES_READ)]
    first, *others = (
        runs.filter(pk__in=group.order_by("-pk").values("pk")[:ANSWERS_READ]).values("answer")
        for group in (*groups, runs.filter(batch=None, **elsewhere))
    )
    answers = Answer.objects.filter(pk__in=first.union(*others)).order_by("-pk")
    marked, observed = answers.annotate(has_calls=Q(model_calls__isnull=False)), []
    for pk, turns, has_calls in marked.values_list("pk", "transcript", "has_calls"):
        yield from (call.name for turn in turns or () for call in read_turn(turn).calls)
        observed += [pk] if has_calls else []
    for answer in Answer.objects.filter(pk__in=observed[:REQUESTS_READ]):
        for call in answer.calls:
            yield from (tool["name"] for tool in read_request(call.dialect, call.request).tools)
