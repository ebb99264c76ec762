"""Which settings are secrets, and a judge's version without them."""

import pytest

from evaluation.experiments.settings import judge_version, stored_judge
from providers import without_secrets

SECRET = "0123456789abcdefghijklmn"
NAMES = "apiKey API_KEY x-api-key apiKeys hf_token privateKey client_secret Proxy-Authorization"


@pytest.mark.parametrize(
    "settings",
    [
        *({name: SECRET} for name in NAMES.split()),
        {"Ocp-Apim-Subscription-Key": SECRET},
        {"http": {"extra_headers": {"X-Team": SECRET}}},
        {"fallbacks": [{"model": "m", "api_key": SECRET}]},
        {"send": [{"key": "Authorization", "value": SECRET}]},
        {"send": [f"Authorization: Bearer {SECRET}"]},
        {"url": f"https://host/v1?alt=json&key={SECRET}"},
        {"url": f"https://me:{SECRET}@host/v1"},
        {"note": f"sk-{SECRET}"},
    ],
)
def test_a_secret_is_masked_once(settings):
    masked = without_secrets(settings)
    assert SECRET not in str(masked)
    assert without_secrets(masked) == masked


def test_other_settings_are_left_alone():
    settings = {"prompt_cache_key": "a", "eos_token": "</s>", "max_tokens": 5, "stop": ["key"]}
    settings |= {"filters": [{"key": "topic", "value": "Bearer bonds"}], "url": "http://a/?q=1"}
    assert without_secrets(settings) == settings


def test_a_stored_judge_keeps_its_version_until_it_is_edited():
    judge = {"modelName": "a", "runConfig": {"apiKey": SECRET, "seed": 1}}
    stored = stored_judge(judge)

    assert SECRET not in str(stored)
    assert stored_judge(stored) == stored
    assert judge_version(stored) == judge_version(judge)
    edits = [{"modelName": "b"}, {"runConfig": stored["runConfig"] | {"seed": 2}}]
    assert judge_version(judge) not in [judge_version(stored | edit) for edit in edits]
