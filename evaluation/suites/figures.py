"""Finds, before any call, the thresholds whose figures no run of a suite could know."""

from collections.abc import Iterable

from evaluation.comparison.spending import no_price
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.prices import listed_rates, today
from evaluation.experiments.settings import Model
from evaluation.experiments.spending import Billing
from evaluation.experiments.thresholds import COST, JUDGE_COST, MODEL_CALLS, OF_LATENCY, OF_SPENDING
from evaluation.experiments.usage import Meter
from evaluation.scoring.answer import Answer
from providers import Environment
from providers.catalog import PROVIDERS
from providers.http.address import Variables
from providers.vendors import vendor_at


def unknown_figures(
    experiment: Experiment, outputs: Iterable[Answer], environment: Environment, *, judged: bool
) -> list[str]:
    """`outputs` are the answers that were produced elsewhere."""
    metrics = dict.fromkeys(threshold.metric for threshold in experiment.thresholds or ())
    causes = _of_outputs(experiment, outputs) if experiment.is_manual and metrics else {}
    if COST in metrics and experiment.calls_model and _lacks_price(experiment, environment):
        causes[COST] = no_price(experiment.model_name, by_judge=False)
    if not (judged and experiment.judge):
        causes[JUDGE_COST] = "No case has a judge check. Remove the threshold."
    elif JUDGE_COST in metrics and _lacks_price(experiment.judge, environment):
        causes[JUDGE_COST] = no_price(experiment.judge.model_name, by_judge=True)
    return [f"{name} would be unknown. {causes[name]}" for name in metrics if name in causes]


def _of_outputs(experiment: Experiment, outputs: Iterable[Answer]) -> dict[str, str]:
    meter = Meter(billing := Billing.of(experiment))
    for answer in outputs:
        meter.add(answer.latency_ms, billing.spends(answer.usage, answer.steps))
    causes = dict.fromkeys(OF_LATENCY, "Give the outputs a latencyMs.")
    causes |= dict.fromkeys(OF_SPENDING, "Give every output its inputTokens and outputTokens.")
    causes[MODEL_CALLS] = "Outputs do not say how many calls they took. Remove the threshold."
    if not experiment.pricing:
        causes[COST] = "Add `pricing` to the suite."
    given = meter.usage().as_fields()
    return {name: cause for name, cause in causes.items() if given[name] is None}


def _lacks_price(model: Model, environment: Environment) -> bool:
    """Gives False where only a reply can tell, as when the name is one of Azure's deployments."""
    asked = model.model_settings
    named = Variables.of_endpoint(asked.endpoint) if asked.endpoint else None
    variables = named or PROVIDERS[asked.provider].variables
    assert variables is not None  # a missing endpoint was refused with the settings
    url = environment.get(variables.url) or variables.default_url
    if model.pricing or url is None:
        return False
    vendor = vendor_at(url, variables.url)
    return vendor != "azure" and not (vendor and listed_rates(vendor, asked.model_name, today()))
