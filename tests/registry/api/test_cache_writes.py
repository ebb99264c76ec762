"""What a server writes to its cache is counted apart, and costs more."""

import pytest

from tests.providers.helpers import raw_json

PRICING = {"inputPerMillion": 1000, "outputPerMillion": 0, "cachedInputPerMillion": 100}
TEXT = '{"status": "OK", "verdict": "yes"}'
DETAILS = {"cached_tokens": 100, "cache_write_tokens": 400}
REPLIES = {
    "ANTHROPIC": {
        "content": [{"type": "text", "text": TEXT}],
        "usage": {
            "input_tokens": 500,
            "output_tokens": 1,
            "cache_read_input_tokens": 100,
            "cache_creation_input_tokens": 400,
            "cache_creation": {"ephemeral_1h_input_tokens": 200},
        },
    },
    "OPENAI": {
        "output": [{"type": "message", "content": [{"type": "output_text", "text": TEXT}]}],
        "usage": {"input_tokens": 1000, "output_tokens": 1, "input_tokens_details": DETAILS},
    },
    "OPENAI_COMPATIBLE": {
        "choices": [{"message": {"content": TEXT}}],
        "usage": {"prompt_tokens": 1000, "completion_tokens": 1, "prompt_tokens_details": DETAILS},
    },
}


@pytest.mark.parametrize(
    ("provider", "prices", "cost"),
    [
        ("ANTHROPIC", {}, 0.5 + 0.01 + 0.25 + 0.4),
        ("ANTHROPIC", {"cacheWritePerMillion": 0, "hourCacheWritePerMillion": 3000}, 1.11),
        ("OPENAI", {}, 0.5 + 0.01 + 0.5),
        ("OPENAI_COMPATIBLE", {}, 0.5 + 0.01 + 0.5),
    ],
)
def test_the_model_and_the_judge_pay_for_their_cache_writes(api, model, provider, prices, cost):
    flow = api.flow("Cached")
    flow.case("a", checks=[{"type": "judge", "criterion": "It is polite."}])
    model.answer = raw_json(REPLIES[provider])
    settings = {"provider": provider, "endpoint": "gateway", "pricing": PRICING | prices}

    usage = flow.batch(**settings, judge=settings | {"modelName": "judge"})["usage"]

    assert (usage["inputTokens"], usage["cacheWriteTokens"]) == (1000, 400)
    assert [usage["cost"], usage["judgeCost"]] == pytest.approx([cost, cost])
