"""Prompts and cases that can run together, but would not test what their author wrote.

Only a new run is held to this. A stored run is asked again in the way that it was first asked.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from typing import Any

from evaluation.cases.case import Case
from evaluation.cases.tools import plain_tool
from evaluation.checks import Judge, ToolCalls
from evaluation.common.errors import InvalidInput, suggest
from evaluation.common.jsontext import dumps
from evaluation.common.phrases import listing
from evaluation.common.text import clip
from evaluation.common.values import JsonPath
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.prompt import OutputFormat, PromptMode, is_system_turn
from evaluation.experiments.settings import NAME_A_USER
from providers import attachment_fault
from providers.catalog import prompt_faults

# This finds the key in {{key}}, {{key.inner}}, {{{key}}} and {{key | upper}}.
_IN_TWO_BRACES = re.compile(r"\{\{\s*+(\w[\w .\[\]-]*+)(?=\}\}|\|)")
_IN_ONE_BRACE = re.compile(r"\{(\w[\w-]*+)\}")
_PARTS_OF_A_CASE = ("input", "inputPayload", "vars", "expected", "expectedOutput", "references")
_FAULTS_SHOWN = 10

_TWO_SYSTEM_PROMPTS = (
    "A case has a system turn of its own, which could hide a worse systemPrompt. Say which is "
    "sent: `systemFrom: PROMPT` leaves the case's out, `systemFrom: CASE` sends it in place of "
    "systemPrompt, and `systemFrom: BOTH` sends the two."
)
_NOTHING_TO_FILL_IN = (
    "A case has attachments and no input, so the template cannot be filled in. Give it the input, "
    "or use promptMode CONTROLLED."
)
_PROMPT_NEVER_SENT = (
    "Every case has only messages or a user, which are the whole request, so the prompt would "
    "never be sent or tested. Move it to systemPrompt, or remove it."
)


def require_sound(
    experiment: Experiment,
    cases: Iterable[Case],
    *,
    field: str,
    whole: bool = False,
    known_tools: Callable[[], Collection[str]] | None = None,
    other_tools: Collection[str] = (),
) -> None:
    """Raises InvalidInput with each fault, what to write instead, and the cases that have it.

    `whole` says that these are all the cases, so at least one of them must test the prompt.
    `known_tools` gives a workflow's tools, and is asked only if a case checks its calls.
    `other_tools` are names that someone has confirmed.
    """
    reader = _Reader(experiment, known_tools and cache(known_tools), other_tools)
    names, prompted = defaultdict(list), set()
    for case in cases:
        prompted.add(case.is_prompted or not (case.messages or case.user))
        for fault in dict.fromkeys(reader.faults(case)):
            names[fault].append(case.name)
    faults = [f"{fault} That is so in {listing('', names[fault])[0]}" for fault in names]
    if whole and experiment.calls_model and experiment.prompt.text and prompted == {False}:
        faults.append(_PROMPT_NEVER_SENT)
    if faults:
        raise InvalidInput({field: faults[:_FAULTS_SHOWN]})


def unknown_tools(case: Case, known: Collection[str]) -> list[str]:
    """The names in its checks and its tool results that are neither known nor its own tools."""
    named = [*(case.tool_results or ())]
    for check in (each for each in case.checks if isinstance(each, ToolCalls)):
        named += [*(call.name for call in check.listed), *check.only]
    own = [plain_tool(tool)["name"] for tool in case.tools or ()]
    return [name for name in dict.fromkeys(named) if name not in known and name not in own]


def watched_tools(case: Case) -> list[str]:
    """The names under which a check passes when no call has them, and so when they are misspelt."""
    if all(spec["type"] != ToolCalls.type for spec in case.custom_checks or ()):
        return []
    checks = [each for each in case.checks if isinstance(each, ToolCalls)]
    forbidden = (call.name for each in checks if each.negate for call in each.listed)
    return list(dict.fromkeys([*forbidden, *(name for each in checks for name in each.only)]))


class _Reader:
    """Reads the prompt once, and then holds each case against it."""

    def __init__(
        self,
        experiment: Experiment,
        known_tools: Callable[[], Collection[str]] | None,
        other_tools: Collection[str],
    ) -> None:
        self._experiment, self._prompt = experiment, experiment.prompt
        self._known_tools, self._other_tools = known_tools, other_tools
        texts = self._prompt.fixed_texts
        self._fixed = dumps([texts, self._prompt.tools, self._prompt.output_schema])
        self._unfilled = [key for text in texts for key in _keys(text)]
        self._in_tools = _keys(dumps([self._prompt.tools, self._prompt.output_schema]))
        self._near_misses = []
        if self._prompt.mode is PromptMode.TEMPLATE:
            filled = {path.steps[0] for path in self._prompt.placeholders}
            found = (key for text in texts for key in _IN_ONE_BRACE.findall(text))
            self._near_misses = [key for key in found if key not in filled]

    def faults(self, case: Case) -> Iterator[str]:
        checks = [case.expected_output, case.required_facts, case.forbidden_claims]
        for key in _inputs(_keys(dumps([*checks, case.scoring_rules, case.custom_checks])), case):
            yield (
                f"A check holds {{{{{key}}}}}, but checks are not templates. Write the value "
                "itself, or use valueFrom. To match the braces, escape them in a regex check."
            )
        if case.attached:
            yield from self._attachment_faults(case)
        if case.user and not (self._experiment.user_model or self._experiment.is_manual):
            yield f"A case has a simulated user, and no model plays it. {NAME_A_USER}"
        if self._experiment.calls_model:
            yield from self._request_faults(case)
            yield from self._show_faults(case)
        if case.tools or any(spec["type"] == ToolCalls.type for spec in case.custom_checks or ()):
            yield from self._tool_faults(case)

    def _attachment_faults(self, case: Case) -> Iterator[str]:
        experiment, media_types = self._experiment, {each.media_type for each in case.attached}
        if fault := attachment_fault(experiment.provider, media_types):
            yield fault
        judge = experiment.judge if case.needs_judge or experiment.pairwise else None
        if judge and (fault := attachment_fault(judge.model_settings.provider, media_types)):
            yield f"The judge must see the attachments. {fault}"
        is_template = experiment.calls_model and self._prompt.mode is PromptMode.TEMPLATE
        if is_template and case.is_prompted and not case.input_payload:
            yield _NOTHING_TO_FILL_IN

    def _request_faults(self, case: Case) -> Iterator[str]:
        prompt, messages = self._prompt, case.messages or ()
        if prompt.system and not prompt.system_from and any(map(is_system_turn, messages)):
            yield _TWO_SYSTEM_PROMPTS
        for key in _inputs(self._unfilled, case):
            yield (
                f"The prompt holds {{{{{key}}}}}, which promptMode {prompt.mode} does not fill in. "
                "Write `promptMode: TEMPLATE`, or remove the braces."
            )
        for key in filter(case.input_payload.__contains__, self._near_misses):
            yield (
                f"The template holds {{{clip(key)}}}, so the model never sees that input. Write "
                f"{{{{{clip(key)}}}}}, or move it from the input to the case's reference."
            )
        turns = prompt.kept_turns(messages)
        in_turns = _keys(dumps([turns, case.tool_results])) if turns or case.tool_results else []
        for key in _inputs([*self._in_tools, *in_turns], case):
            yield (
                f"A message, a tool or the schema holds {{{{{key}}}}}, but only the prompt is "
                "filled in. Write the value itself, or give the input's key another name."
            )

    def _tool_faults(self, case: Case) -> Iterator[str]:
        tools = self._prompt.for_case(case).plain_tools
        if case.tools:
            yield from prompt_faults(self._experiment.provider, tools, None)
        names = [tool["name"] for tool in tools]
        checks = [each for each in case.checks if isinstance(each, ToolCalls)]
        calls_model = self._experiment.calls_model
        # An application may have unlisted tools, and so may a model that writes calls as JSON.
        closed = [c for c in checks if names or (calls_model and not c.path)]
        of_workflow = [*(self._known_tools() if self._known_tools else ()), *self._other_tools]
        names += () if calls_model else of_workflow
        unseen = [name for each in closed for name in each.only if name not in names]
        for name in unseen:
            hint = suggest(name, names)
            yield f"`only` has '{clip(name)}', which is not a tool, so no call is checked.{hint}"
        # An application's tools are not all known, and a suite is warned on every run, so for
        # those only a near miss is refused.
        is_strict = bool(calls_model and tools and self._known_tools)
        for name in watched_tools(case) if calls_model or of_workflow else ():
            if name not in (*names, *of_workflow, *unseen):
                hint = suggest(name, names, cutoff=0.6 if is_strict else 0.85)
                if hint or is_strict:
                    yield (
                        f"A check watches for a call to '{clip(name)}', which is not a tool, so "
                        f"it cannot fail.{hint} If the name is right, add it to otherTools."
                    )

    def _show_faults(self, case: Case) -> Iterator[str]:
        judged = case.checks if case.needs_judge else ()
        shown = (path for each in judged if isinstance(each, Judge) for path in each.answer_paths)
        for path in shown:
            if not self._may_answer_with(str(JsonPath(path).steps[0]), case):
                yield (
                    f"`show` has '{clip(path)}', which is a path in the answer, and the model is "
                    "not asked for that field. Ask for it, or put the value in the case's "
                    "reference and show reference.KEY. The judge always sees the input."
                )

    def _may_answer_with(self, key: str, case: Case) -> bool:
        schema: dict[str, Any] = self._prompt.output_schema or {}
        if schema.get("additionalProperties") is False and "patternProperties" not in schema:
            return key in schema.get("properties", ())
        said = [case.messages, [*case.input_payload.values()], self._experiment.run_config]
        if key.casefold() in (self._fixed + dumps(said)).casefold():
            return True
        # A model that is asked for JSON may choose its own keys, but hardly those of its case.
        of_case = (*case.input_payload, *(case.reference or ()), *_PARTS_OF_A_CASE)
        return (bool(schema) or self._prompt.output_format is OutputFormat.JSON) and (
            key not in of_case
        )


def _keys(text: str) -> list[str]:
    return [key.strip() for key in _IN_TWO_BRACES.findall(text)] if "{{" in text else []


def _inputs(keys: Iterable[str], case: Case) -> Iterator[str]:
    """Yields the keys that name an input of the case, with or without a prefix such as `vars.`."""
    for key in keys:
        bare = re.sub(r"^(?:inputs?|inputPayload|vars)\.", "", key)
        starts = (key, bare, re.split(r"[.\[]", bare)[0])
        if any(start in case.input_payload for start in starts):
            yield clip(key)
