"""What is allowed in a suite, but is probably not what its author meant."""

from collections import defaultdict
from collections.abc import Iterator

from evaluation.casefiles.cells import is_joined
from evaluation.checks import ToolCalls
from evaluation.checks.reasoning import names_a_tag
from evaluation.common.phrases import listing
from evaluation.common.text import clip
from evaluation.comparison.spending import OBSERVE
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.prompt import OutputFormat
from evaluation.experiments.soundness import unknown_tools, watched_tools
from evaluation.experiments.thresholds import OF_SPENDING
from evaluation.reports.report import Report
from evaluation.suites.plan import Plan
from providers import APPLICATIONS, ModelSettings, unsent_keys, without_secrets

_CASE_WARNINGS = {
    "with no checks": "Such a case always fails, so it cannot get worse. Add a check.",
    "with ; or | in a list of one phrase": "It is matched as one phrase. Put each on its own "
    'line of the cell, or write ["one", "two"].',
    "with expected fields": "outputFormat is TEXT, so nothing asks the model for the JSON that "
    "they need. Use JSON, or requiredFacts.",
    "with a check that forbids a reasoning tag": "Reasoning is dropped before any check runs, so "
    "that check will not see it.",
    "with messages and no input": "Those are the whole request, so the prompt is not sent. Put "
    "instructions in systemPrompt.",
    "with a tool that the suite lacks": "Check its name in toolResults and in the checks.",
}
_NO_CHECKS, _JOINED, _FIELDS_IN_TEXT, _REASONING, _UNPROMPTED, _NO_TOOL = _CASE_WARNINGS
_TOOLS_SHOWN = 20


def suite_warnings(plan: Plan) -> list[str]:
    experiment = plan.experiment
    warnings = [*_of_cases(plan), *_of_prompt(experiment)]
    if not experiment.is_manual:
        warnings += _of_settings(experiment.model_settings, "runConfig")
    if experiment.judge:
        warnings += _of_settings(experiment.judge_settings, "The judge's runConfig")
    if user := experiment.user_model:
        warnings += _of_settings(user.model_settings, "The runConfig of userModel")
    return warnings


def baseline_warnings(baseline: Report | None, candidate: Report) -> list[str]:
    if baseline is None or baseline.name == candidate.name:
        return []
    return [f"The baseline is a report of {baseline.name}, and not of {candidate.name}."]


def usage_warnings(baseline: Report | None, candidate: Report) -> Iterator[str]:
    """An application whose baseline has the figures is known to report them."""
    results, known = candidate.results, baseline.results.usage.as_fields() if baseline else {}
    limited = dict.fromkeys(each.metric for each in results.thresholds)
    unseen = [name for name in limited if name in OF_SPENDING and known.get(name) is None]
    if unseen and candidate.experiment.runs_code and not candidate.experiment.observe:
        yield f"Unless the application reports its usage, {unseen[0]} will be unknown. {OBSERVE}"


def _of_cases(plan: Plan) -> Iterator[str]:
    prompt, in_table = plan.experiment.prompt, plan.suite.in_table
    prompted = bool(prompt.text) and not plan.experiment.calls_application
    in_text = prompt.output_format is OutputFormat.TEXT and prompted
    drops_reasoning = plan.experiment.calls_model or prompted
    names, demands, forbids = defaultdict(list), False, False
    watched, confirmed = set[str](), set(plan.suite.other_tools)
    for case in plan.suite.cases():
        rules, custom = case.scoring_rules or {}, case.custom_checks or []
        facts = [case.required_facts, rules.get("criticalRequiredFacts")]
        claims = [case.forbidden_claims, rules.get("criticalForbiddenClaims")]
        positive = case.expected_output or any(facts) or any(not c.get("negate") for c in custom)
        demands, forbids = demands or bool(positive), forbids or any(claims) or bool(custom)
        lists = [phrases for phrases in (*facts, *claims) if phrases]
        tools = {tool["name"] for tool in prompt.for_case(case).plain_tools}
        if not tools and any(spec["type"] == ToolCalls.type for spec in custom):
            watched.update(watched_tools(case))
            # A check that expects a call fails if the name is misspelt.
            expecting = (c for c in case.checks if isinstance(c, ToolCalls) and not c.negate)
            confirmed.update(call.name for each in expecting for call in each.listed)
        found = {
            _NO_CHECKS: not (positive or lists or custom or plan.experiment.pairwise),
            _JOINED: in_table and is_joined(*facts),
            _FIELDS_IN_TEXT: in_text and case.expected_output,
            _REASONING: drops_reasoning
            and names_a_tag(str([claims, [c for c in custom if c.get("negate")]])),
            _UNPROMPTED: prompted and not case.is_prompted,
            _NO_TOOL: tools and unknown_tools(case, [*tools, *plan.suite.other_tools]),
        }
        for kind in filter(found.get, found):
            names[kind].append(case.name)
    yield from (f"{listing(kind, names[kind])[0]} {_CASE_WARNINGS[kind]}" for kind in names)
    if strays := ", ".join(map(clip, sorted(watched - confirmed)[:_TOOLS_SHOWN])):
        yield (
            "A check that forbids a misspelt tool cannot fail, and the suite lists no tools. If "
            f"the spelling is right, add `otherTools: [{strays}]`."
        )
    if forbids and not (demands or plan.experiment.pairwise):
        yield (
            "Every check only forbids something, so an answer that says nothing useful passes. "
            "Add a check for what a good answer has."
        )


def _of_prompt(experiment: Experiment) -> Iterator[str]:
    prompt = experiment.prompt
    if prompt.tools and prompt.output_schema and experiment.provider == "OLLAMA":
        yield "Ollama cannot call a tool under a schema, so outputSchema is checked and not sent."
    if prompt.tools and prompt.output_schema and experiment.provider == "OPENAI_COMPATIBLE":
        yield (
            "Some servers call no tool under a schema, so outputSchema is checked and is sent "
            "only to api.openai.com. If yours takes both, put response_format in extraBody."
        )
    yield from prompt.warnings


def _of_settings(settings: ModelSettings, place: str) -> Iterator[str]:
    for key in unsent_keys(settings.provider, settings.run_config):
        given = {key: settings.run_config[key]}
        if without_secrets(given) != given:
            advice = "Keys and headers go in the environment. Its value is kept out of reports."
        elif key in ("tools", "maxSteps"):
            advice = f"Put {key} beside runConfig."
        elif settings.provider in APPLICATIONS:
            advice = "Remove it."
        else:
            advice = "Remove it, or use extraBody."
        yield f"{place} has {clip(key)}, which is not sent to {settings.provider}. {advice}"
