import pytest

from evaluation.experiments.experiment import Experiment
from evaluation.scoring.answer import Answer
from evaluation.suites.figures import unknown_figures
from providers import CallUsage, Environment

PRICED = {"pricing": {"inputPerMillion": 1, "outputPerMillion": 1}}
JUDGE = {"modelName": "j"}
ADDRESSES = {
    "EVALREG_ENDPOINT_LOCAL_URL": "http://127.0.0.1:8000",
    "EVALREG_ENDPOINT_AZURE_URL": "https://mine.openai.azure.com",
}


@pytest.mark.parametrize(
    ("metric", "settings", "judged", "output", "words"),
    [
        ("cost", {}, False, None, "Add `pricing`"),
        ("cost", PRICED, False, None, None),
        ("cost", {"provider": "OPENAI"}, False, None, "No price is known for 'm'"),
        ("cost", {"provider": "OPENAI", "modelName": "gpt-4o"}, False, None, None),
        ("cost", {"provider": "OPENAI", "endpoint": "local"}, False, None, "Add `pricing`"),
        ("cost", {"provider": "OPENAI", "endpoint": "azure"}, False, None, None),
        ("cost", {"provider": "OPENAI", "endpoint": "not-set-here"}, False, None, None),
        ("cost", PRICED | {"provider": "MANUAL"}, False, CallUsage(5), "inputTokens"),
        ("cost", PRICED | {"provider": "MANUAL"}, False, CallUsage(5, 1, 1), None),
        ("modelCalls", {"provider": "MANUAL"}, False, CallUsage(5, 1, 1), "how many calls"),
        ("latencyP95Ms", {"provider": "MANUAL"}, False, CallUsage(), "latencyMs"),
        ("latencyP95Ms", {"provider": "HTTP"}, False, None, None),
        ("judgeCost", PRICED | {"judge": JUDGE}, True, None, "inside `judge`"),
        ("judgeCost", {"judge": JUDGE | PRICED}, False, None, "No case has a judge"),
        ("judgeCost", {"judge": JUDGE | PRICED}, True, None, None),
    ],
)
def test_a_figure_that_no_run_could_know_is_named(metric, settings, judged, output, words):
    fields = {"modelName": "m", "version": "1", "promptText": "Answer.", **settings}
    limited = Experiment.of(fields | {"thresholds": [{"metric": metric, "max": 1}]})
    outputs = [Answer.reported("x", None, output)] if output else []

    found = unknown_figures(limited, outputs, Environment(ADDRESSES, {}), judged=judged)

    assert [words in each for each in found] == ([True] if words else [])
