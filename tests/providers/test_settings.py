import json
import subprocess
import sys
from pathlib import Path

import pytest

from providers import effective_config, settings_faults


def faults(run_config=None, provider="OLLAMA", endpoint=None):
    return settings_faults(provider=provider, run_config=run_config, endpoint=endpoint)


@pytest.mark.parametrize("provider", ["OLLAMA", "OPENAI", "ANTHROPIC", "MANUAL"])
def test_known_keys_and_metadata_are_fine(provider):
    known = {"numPredict": 1, "topP": 1, "seed": 0, "think": "low", "topK": None}
    metadata = {"speed": "fast", "team": {"a": 1}, "template": "x", "context": "y"}
    assert faults(known | metadata, provider) == {}


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("numPredict", 0),
        ("numPredict", True),
        ("numPredict", "128"),
        ("contextWindow", 1.5),
        ("topP", 1.1),
        ("topP", float("nan")),
        ("topK", -1),
        ("seed", -1),
        ("think", 1),
        ("reasoningEffort", ["low"]),
        ("answerPath", "a..b"),
        ("answerPath", ""),
        ("timeoutSeconds", 0),
        ("timeoutSeconds", float("inf")),
    ],
)
def test_a_bad_value_is_named(key, value):
    [fault] = faults({key: value})["runConfig"]
    assert fault.startswith(f"{key} must be ")


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        ("num_predict", "Use numPredict"),
        ("maxTokens", "Use numPredict"),
        ("numPredcit", "Use numPredict"),
        ("num_ctx", "Use contextWindow"),
        ("top-p", "Use topP"),
        ("Seed", "Use seed"),
        ("timeout", "Use timeoutSeconds"),
        ("temperature", "beside runConfig"),
    ],
)
def test_a_near_miss_names_the_right_key(written, advice):
    assert advice in faults({written: 1})["runConfig"][0]


@pytest.mark.parametrize("run_config", [[], "text", 0])
def test_run_config_must_be_an_object(run_config):
    assert list(faults(run_config)) == ["runConfig"]


@pytest.mark.parametrize("provider", ["OPENAI_COMPATIBLE", "HTTP"])
def test_some_providers_need_an_endpoint(provider):
    assert list(faults(provider=provider)) == ["endpoint"]
    assert faults(provider=provider, endpoint="my-server_2") == {}


@pytest.mark.parametrize("endpoint", ["http://a:b@example.invalid", "a b", "a\n", "ß", "a" * 65, 5])
def test_an_endpoint_is_a_name_and_never_an_address(endpoint):
    assert "must be a name" in faults(endpoint=endpoint)["endpoint"][0]


def test_effective_config_has_one_spelling_and_only_what_shapes_answers():
    written = {"topP": 1.0, "timeoutSeconds": 5, "team": "a", "seed": 0, "topK": None}
    assert json.dumps(effective_config(written)) == '{"seed": 0, "topP": 1}'


def test_importing_the_package_leaves_requests_alone():
    code = "import sys, providers; print('requests' in sys.modules)"
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root).strip() == b"False"
