"""What a prompt's tools and schema demand of every answer, whatever the case's checks."""

import json
from collections.abc import Mapping
from typing import Any

from evaluation.cases.case import Case
from evaluation.cases.tools import result_for
from evaluation.checks import Check, Judge, Python, ToolCalls
from evaluation.checks.tool_calls import spell_call
from evaluation.common.errors import suggest
from evaluation.common.phrases import counted
from evaluation.common.text import clip
from evaluation.common.values import MISSING
from evaluation.experiments.prompt import Prompt
from evaluation.scoring.answer import Answer
from providers import ToolCall


def call_fault(prompt: Prompt, call: ToolCall) -> str | None:
    """Why no application could carry out this call. May raise Undecided."""
    tools = {tool["name"]: tool for tool in prompt.plain_tools}
    if call.name not in tools:
        return (
            f"The model called '{clip(call.name)}', which is not a tool.{suggest(call.name, tools)}"
        )
    if isinstance(call.arguments, str):
        return f"The arguments of {spell_call(call)} are not a JSON object."
    cause = violation(tools[call.name]["parameters"], call.arguments)
    return cause and f"The arguments of {spell_call(call)} do not fit its parameters. {cause}"


def calls_fault(case: Case, prompt: Prompt, answer: Answer) -> str | None:
    """Why the answer's tool calls fail it before any check runs. May raise Undecided."""
    prompt = prompt.for_case(case)
    calls = answer.calls if prompt.tools else None
    if fault := next(filter(None, (call_fault(prompt, call) for call in calls or ())), None):
        return fault
    if not answer.ends_in_call:
        return None
    last = answer.messages[-1].calls
    if not case.tool_results:
        if any(map(_reads_calls, case.checks)):
            return None
        return (
            f"The answer is the call {spell_call(last[0])}, and no check of the case asks for one."
        )
    for call in last:
        if result_for(case.tool_results, call.name, call.arguments) is MISSING:
            return f"The model called {spell_call(call)}, for which toolResults has no result."
    steps = counted(prompt.most_steps if case.user else len(answer.steps), "step")
    return f"The model ran out of steps: it was still calling tools after {steps}. See maxSteps."


def _reads_calls(check: Check) -> bool:
    path = getattr(check, "path", None)
    return isinstance(check, ToolCalls) or bool(path and path.steps[0] == "toolCalls")


def needs_text(check: Check) -> bool:
    """Whether a call's arguments must not pass it, when that call is the whole answer."""
    return not (check.forbids or _reads_calls(check) or isinstance(check, Judge | Python))


def violation(schema: Mapping[str, Any], value: Any) -> str | None:
    from evaluation.checks import validators

    return validators.violation(json.dumps(schema), value)
