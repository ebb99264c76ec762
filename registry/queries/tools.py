"""The tools that a workflow is known to have."""

from collections.abc import Iterator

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
    runs, ids = EvaluationRun.objects.order_by("-pk"), list[int | None]()
    groups = [runs.filter(batch=batches.values("pk")[n : n + 1]) for n in range(BATCHES_READ)]
    for group in (*groups, runs.filter(batch=None, **elsewhere)):
        ids += group.values_list("answer", flat=True)[:ANSWERS_READ]
    answers = Answer.objects.filter(pk__in=ids).order_by("-pk")
    for turns in answers.filter(transcript__isnull=False).values_list("transcript", flat=True):
        yield from (call.name for turn in turns or () for call in read_turn(turn).calls)
    for answer in answers.filter(model_calls__isnull=False)[:REQUESTS_READ]:
        for call in answer.calls:
            yield from (tool["name"] for tool in read_request(call.dialect, call.request).tools)
